// RUN: ingot-opt %s --llm-precision | FileCheck %s --check-prefix=NONE --implicit-check-not=llm.cast
// RUN: ingot-opt %s --llm-precision='recipe={"precision": {"dtype": "fp32"}}' \
// RUN:   | FileCheck %s --check-prefix=FP32 --implicit-check-not=llm.cast
// RUN: ingot-opt %s --llm-precision='recipe={"precision": {"dtype": "bf16"}}' \
// RUN:   | FileCheck %s --check-prefix=BF16 --implicit-check-not=llm.cast
// RUN: ingot-opt %s --llm-precision='recipe={"precision": {"dtype": "fp16"}}' \
// RUN:   | FileCheck %s --check-prefix=FP16
// RUN: not ingot-opt %s --llm-precision='recipe={"precision": {"dtype": "int8"}}' \
// RUN:   2>&1 | FileCheck %s --check-prefix=ERROR

// Without a dtype, only the cache is narrowed.
// NONE:     -> (tensor<?x64xf32> {llm.port
// NONE:     llm.weight "embedding" : tensor<64x32xbf16>
// NONE-DAG: %[[K:.*]] = llm.cast "k.fp16" {{.*}} -> tensor<?x32xf16>
// NONE-DAG: %[[V:.*]] = llm.cast "v.fp16" {{.*}} -> tensor<?x32xf16>
// NONE:     llm.attention "attention" %{{[^,]*}}, %[[K]], %[[V]],

// FP32: llm.weight "embedding" : tensor<64x32xf32>
// FP32: llm.weight "k" : tensor<32x32xf32>
// FP32: llm.weight "v" carried : tensor<32x32x!llm.quant<4,

// Ids and vectors keep their types, the tied matrix stays one, and two linears share one cast.
// BF16:      @main(%{{.*}}: tensor<?xi32>, %{{.*}}: tensor<?xi32>) -> (tensor<?x64xbf16>
// BF16:      %[[TABLE:.*]] = llm.weight "embedding" : tensor<64x32xbf16>
// BF16:      llm.weight "norm" : tensor<32xf32>
// BF16:      llm.weight "k" : tensor<32x32xbf16>
// BF16:      llm.weight "v" carried : tensor<32x32x!llm.quant<4,
// BF16:      %[[NORM:.*]] = llm.rms_norm
// BF16-NEXT: %[[H:.*]] = llm.cast "norm.bf16" %[[NORM]]
// BF16-NEXT: llm.linear "k" %[[H]],
// BF16-NEXT: llm.cast "k.fp16"
// BF16-NEXT: llm.linear "v" %[[H]],
// BF16-NEXT: llm.cast "v.fp16"
// BF16-NEXT: llm.attention "attention" %[[NORM]],
// BF16-NEXT: %[[MIXED:.*]] = llm.cast "attention.bf16"
// BF16-NEXT: %[[HEAD:.*]] = llm.linear "head" %[[MIXED]], %[[TABLE]]
// BF16-NEXT: %[[LOGITS:.*]] = llm.cast "head.bf16" %[[HEAD]]
// BF16-NEXT: return %[[LOGITS]]

// FP16: -> (tensor<?x64xf16> {llm.port
// FP16: llm.weight "embedding" : tensor<64x32xf16>
// FP16: llm.cast "norm.fp16"
// FP16: llm.cast "head.fp16"

// ERROR: error: recipe: 'precision.dtype' must be one of fp32,

// `dtype` only fills in the types that are not given.
// RUN: ingot-opt %s --llm-precision='recipe={"precision": {"dtype": "bf16", "params": "fp16", "output": "fp32", "kv_cache": "fp32"}}' \
// RUN:   | FileCheck %s --check-prefix=APART --implicit-check-not=llm.cast
// APART: -> (tensor<?x64xf32> {llm.port
// APART: llm.weight "embedding" : tensor<64x32xf16>
// APART: llm.cast "norm.bf16"
// APART: llm.cast "attention.bf16"

// The head leaves the tied matrix, and `k` the cast that it shared with `v`.
// RUN: ingot-opt %s --llm-precision='recipe={"precision": {"dtype": "bf16", "except": ["head", "attention"]}, \
// RUN:   "overrides": [{"match": "?", "precision": {"compute": "fp32"}}, {"match": "v", "precision": {"compute": "fp16"}}]}' \
// RUN:   | FileCheck %s --check-prefix=EXCEPT --implicit-check-not=llm.cast
// EXCEPT: -> (tensor<?x64xf32> {llm.port
// EXCEPT: llm.embedding "embedding" {{.*}} tensor<64x32xbf16>)
// EXCEPT: llm.cast "norm.fp16"
// EXCEPT: llm.linear "k" {{.*}} (tensor<?x32xf32>, tensor<32x32xbf16>)
// EXCEPT: llm.linear "v" {{.*}} (tensor<?x32xf16>, tensor<32x32x!llm.quant<4,
// EXCEPT: llm.linear "head" {{.*}} (tensor<?x32xf32>, tensor<64x32xf32>)

!rows = tensor<?x32xf32>
!ids = tensor<?xi32>
!carried = tensor<32x32x!llm.quant<4, group 32, scale f16, offset none>>
func.func @main(%tokens: !ids, %positions: !ids) -> (tensor<?x64xf32> {llm.port = "logits"}) {
  %table = llm.weight "embedding" : tensor<64x32xbf16>
  %gain = llm.weight "norm" : tensor<32xf32>
  %wk = llm.weight "k" : tensor<32x32xf16>
  %wv = llm.weight "v" carried : !carried
  %x = llm.embedding "embedding" %tokens, %table as embedding : (!ids, tensor<64x32xbf16>) -> !rows
  %h = llm.rms_norm "norm" %x, %gain {epsilon = 1.0e-5 : f32} : (!rows, tensor<32xf32>) -> !rows
  %k = llm.linear "k" %h, %wk : (!rows, tensor<32x32xf16>) -> !rows
  %v = llm.linear "v" %h, %wv : (!rows, !carried) -> !rows
  %a = llm.attention "attention" %h, %k, %v, %positions {head_dim = 8, scale = 0.5 : f32, window = 0}
      : (!rows, !rows, !rows, !ids) -> !rows
  %logits = llm.linear "head" %a, %table as head : (!rows, tensor<64x32xbf16>) -> tensor<?x64xf32>
  return %logits : tensor<?x64xf32>
}
