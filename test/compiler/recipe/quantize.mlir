// DEFINE: %{bf16} = --llm-precision='recipe={"precision": {"dtype": "bf16"}}'
// RUN: ingot-opt %s %{bf16} --llm-quantize='recipe={"embedding": {}, "linear:int4": {"groupsize": 32}}' 2>%t \
// RUN:   | FileCheck %s --check-prefix=INT4 --implicit-check-not=llm.cast --implicit-check-not=llm.quantize
// RUN: FileCheck %s --check-prefix=INT8-NOTE --implicit-check-not=remark: < %t

// The lookup and the head differ in type, so the tied matrix is now two. Scales do not follow the
// dtype. One llm.quantize takes the place of a cast; only the logits' cast remains.
// INT4:      %[[TABLE:.*]] = llm.weight "embedding" : tensor<64x32x!llm.quant<8, group 0, scale f32, offset none>>
// INT4:      %[[COPY:.*]] = llm.weight "embedding" : tensor<64x32x!llm.quant<4, group 32, scale f16, offset zero_point>>
// INT4:      %[[X:.*]] = llm.embedding "embedding" %{{.*}}, %[[TABLE]]
// INT4-NEXT: %[[Q:.*]] = llm.quantize "embedding.int8" %[[X]]
// INT4:      llm.embedding "positions" {{.*}} tensor<16x32xbf16>)
// INT4:      llm.linear "gate" %[[Q]],
// INT4:      llm.linear "up" %[[Q]],
// INT4:      %[[GATED:.*]] = llm.quantize "input.int8"
// INT4:      llm.linear "head" %[[GATED]], %[[COPY]]
// INT4:      llm.cast "head.bf16"
// INT8-NOTE: remark: quantized linears take int8 activations

// RUN: ingot-opt %s --llm-quantize='recipe={"embedding": {}, "linear:int8": {}}' | FileCheck %s --check-prefix=TIED
// TIED: %[[TABLE:.*]] = llm.weight "embedding" : tensor<64x32x!llm.quant<8,
// TIED: llm.embedding "embedding" %{{.*}}, %[[TABLE]]
// TIED: llm.linear "head" %{{.*}}, %[[TABLE]]

// RUN: ingot-opt %s %{bf16} --llm-quantize='recipe={"linear:a8w4dq": {"groupsize": 24}}' 2>%t \
// RUN:   | FileCheck %s --check-prefix=FLOAT --implicit-check-not=llm.quantize
// RUN: FileCheck %s --check-prefix=GROUP-NOTE --implicit-check-not=remark: < %t
// RUN: ingot-opt %s %{bf16} --llm-quantize='recipe={"linear:a8w4dq": {"groupsize": 32, "activations": "float"}}' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FLOAT --implicit-check-not=llm.quantize --implicit-check-not=remark:
// FLOAT:      %[[X:.*]] = llm.cast "embedding.bf16"
// FLOAT:      llm.linear "gate" %[[X]], {{.*}}!llm.quant<4,
// FLOAT:      llm.linear "up" %[[X]], {{.*}}!llm.quant<4,
// GROUP-NOTE: remark: groups of 24 take float activations

// RUN: ingot-opt %s --llm-quantize='recipe={"linear:int8": {"node_type": "!output"}}' | FileCheck %s --check-prefix=BODY
// BODY: llm.linear "up" {{.*}} (tensor<?x32x!llm.q8>, tensor<32x32x!llm.quant<8,
// BODY: llm.linear "head" {{.*}} (tensor<?x32xf32>, tensor<64x32xbf16>)
// RUN: ingot-opt %s --llm-quantize='recipe={"linear:int8": {"node_type": "output"}}' | FileCheck %s --check-prefix=HEAD
// HEAD: llm.linear "up" {{.*}} (tensor<?x32xf32>, tensor<32x32xbf16>)
// HEAD: llm.linear "head" {{.*}} (tensor<?x32x!llm.q8>, tensor<64x32x!llm.quant<8,

// RUN: ingot-opt %s --llm-quantize='recipe={"embedding:wx": {"bitwidth": 7, "groupsize": 32}, \
// RUN:   "linear:a8wxdq": {"bitwidth": 3, "groupsize": 0, "has_weight_zeros": false}}' 2>%t | FileCheck %s --check-prefix=WX
// RUN: FileCheck %s --check-prefix=WX-NOTE < %t
// WX: llm.embedding "embedding" {{.*}}!llm.quant<7, group 32, scale f16, offset zero_point>
// WX: llm.linear "gate" {{.*}}!llm.q8>, {{.*}}!llm.quant<3, group 0, scale f32, offset none>
// WX-NOTE-NOT: 3-bit
// WX-NOTE: remark: 7-bit weights are held in 8 bits each

// Of two overrides the later wins, and one that gives a float type undoes the quantization.
// RUN: ingot-opt %s --llm-quantize='recipe={"linear:int4": {"activations": "float"}, "overrides": [ \
// RUN:   {"match": "*", "linear:table4": {}}, {"match": "{up,head}", "linear:int8": {"activations": "int8"}}, \
// RUN:   {"match": "head", "precision": {"params": "bf16"}}]}' | FileCheck %s --check-prefix=OVERRIDE
// OVERRIDE: llm.embedding "embedding" {{.*}} tensor<64x32xbf16>)
// OVERRIDE: llm.linear "gate" {{.*}} (tensor<?x32xf32>, {{.*}}<4, group 32, scale f16, offset none, levels[-34,
// OVERRIDE: llm.linear "up" {{.*}} (tensor<?x32x!llm.q8>, tensor<32x32x!llm.quant<8,
// OVERRIDE: llm.linear "head" {{.*}} (tensor<?x32xf32>, tensor<64x32xbf16>)

!rows = tensor<?x32xf32>
!ids = tensor<?xi32>
!matrix = tensor<32x32xbf16>
func.func @main(%tokens: !ids, %positions: !ids) -> (tensor<?x64xf32> {llm.port = "logits"}) {
  %table = llm.weight "embedding" : tensor<64x32xbf16>
  %places = llm.weight "positions" : tensor<16x32xbf16>
  %wg = llm.weight "gate" : !matrix
  %wu = llm.weight "up" : !matrix
  %x = llm.embedding "embedding" %tokens, %table as embedding : (!ids, tensor<64x32xbf16>) -> !rows
  %p = llm.embedding "positions" %positions, %places : (!ids, tensor<16x32xbf16>) -> !rows
  %gate = llm.linear "gate" %x, %wg : (!rows, !matrix) -> !rows
  %up = llm.linear "up" %x, %wu : (!rows, !matrix) -> !rows
  %gated = llm.mul "gated" %gate, %up : !rows
  %h = llm.add "input" %gated, %p : !rows
  %logits = llm.linear "head" %h, %table as head : (!rows, tensor<64x32xbf16>) -> tensor<?x64xf32>
  return %logits : tensor<?x64xf32>
}
