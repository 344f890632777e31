// Weights that the checkpoint has already quantized stay as they are until a rule claims them.

// DEFINE: %{fp16} = --llm-precision='recipe={"precision": {"dtype": "fp16"}}'
// RUN: ingot-opt %s %{fp16} --llm-quantize | FileCheck %s --check-prefix=KEPT
// KEPT:      %[[W:.*]] = llm.weight "q" carried : tensor<2x4x!llm.quant<4, group 16, scale f16, offset float>>
// KEPT-NEXT: %[[SORTED:.*]] = llm.permute "q.order"
// KEPT-NEXT: %[[X:.*]] = llm.quantize "q.order.int8" %[[SORTED]]
// KEPT-NEXT: llm.linear "q" %[[X]], %[[W]]

// RUN: ingot-opt %s %{fp16} --llm-quantize='recipe={"precision": {"activations": "float"}}' \
// RUN:   | FileCheck %s --check-prefix=FLOAT
// FLOAT:      %[[SORTED:.*]] = llm.permute "q.order"
// FLOAT-NEXT: %[[X:.*]] = llm.cast "q.order.fp16" %[[SORTED]]
// FLOAT-NEXT: llm.linear "q" %[[X]],

// RUN: ingot-opt %s %{fp16} --llm-quantize='recipe={"linear:int8": {}}' \
// RUN:   | FileCheck %s --check-prefix=CLAIMED -DROUND=quantize --implicit-check-not=llm.permute
// RUN: ingot-opt %s %{fp16} --llm-quantize='recipe={"linear:int8": {"activations": "float"}}' \
// RUN:   | FileCheck %s --check-prefix=CLAIMED -DROUND=cast --implicit-check-not=llm.permute
// CLAIMED:      @step(%[[INPUT:[^:]*]]:
// CLAIMED-NEXT: %[[X:.*]] = llm.[[ROUND]] "{{.*}}" %[[INPUT]]
// CLAIMED-NEXT: %[[W:.*]] = llm.weight "q" : tensor<2x4x!llm.quant<8, group 0, scale f32, offset none>>
// CLAIMED-NEXT: llm.linear "q" %[[X]], %[[W]]

// RUN: ingot-opt %s --llm-precision='recipe={"precision": {"except": ["q"]}}' --llm-quantize \
// RUN:   | FileCheck %s --check-prefix=EXCEPT
// EXCEPT:      @step(%[[INPUT:[^:]*]]:
// EXCEPT-NEXT: %[[W:.*]] = llm.weight "q" : tensor<2x4xf32>
// EXCEPT-NEXT: llm.linear "q" %[[INPUT]], %[[W]]

!rows = tensor<?x4xf32>
!carried = tensor<2x4x!llm.quant<4, group 16, scale f16, offset float>>
func.func @step(%x: !rows) -> tensor<?x2xf32> {
  %w = llm.weight "q" carried : !carried
  %sorted = llm.permute "q.order" %x {order = array<i32: 2, 0, 3, 1>} : (!rows) -> !rows
  %y = llm.linear "q" %sorted, %w : (!rows, !carried) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
