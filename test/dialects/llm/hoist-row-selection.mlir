// RUN: ingot-opt %s --llm-hoist-row-selection | FileCheck %s

!rows = tensor<?x4xf32>
!ids = tensor<?xi32>
!matrix = tensor<4x4xf32>

// Attention needs every row, so the selection stops after it and after the residual's source.
// CHECK-LABEL: func @last_layer
// CHECK-SAME:    %{{.*}}: tensor<?xi32>, %{{.*}}: tensor<?xi32>, %[[WANTED:.*]]: tensor<?xi32>
// CHECK:       %[[X:.*]] = llm.embedding
// CHECK:       %[[XW:.*]] = llm.select_rows "x.wanted" %[[X]], %[[WANTED]]
// CHECK:       %[[A:.*]] = llm.attention "a" %[[X]], %[[X]], %[[X]]
// CHECK:       %[[AW:.*]] = llm.select_rows "a.wanted" %[[A]], %[[WANTED]]
// CHECK:       %[[O:.*]] = llm.linear "o" %[[AW]]
// CHECK:       %[[SUM:.*]] = llm.add "sum" %[[XW]], %[[O]]
// CHECK-NEXT:  return %[[SUM]]
func.func @last_layer(%tokens: !ids, %positions: !ids, %wanted: !ids) -> !rows {
  %w = llm.weight "w" : !matrix
  %x = llm.embedding "x" %tokens, %w : (!ids, !matrix) -> !rows
  %a = llm.attention "a" %x, %x, %x, %positions {head_dim = 4, scale = 1.0 : f32, window = 0}
      : (!rows, !rows, !rows, !ids) -> !rows
  %o = llm.linear "o" %a, %w : (!rows, !matrix) -> !rows
  %sum = llm.add "sum" %x, %o : !rows
  %last = llm.select_rows "wanted" %sum, %wanted : (!rows, !ids) -> !rows
  return %last : !rows
}

// CHECK-LABEL: func @other_rows_are_read
// CHECK:       %[[O:.*]] = llm.linear
// CHECK-NEXT:  llm.select_rows "wanted" %[[O]]
func.func @other_rows_are_read(%tokens: !ids, %wanted: !ids) -> (!rows, !rows) {
  %w = llm.weight "w" : !matrix
  %x = llm.embedding "x" %tokens, %w : (!ids, !matrix) -> !rows
  %o = llm.linear "o" %x, %w : (!rows, !matrix) -> !rows
  %last = llm.select_rows "wanted" %o, %wanted : (!rows, !ids) -> !rows
  return %last, %o : !rows, !rows
}

// The second attention stores nothing, so it needs only the wanted queries, but all keys.
// CHECK-LABEL: func @shared_cache
// CHECK:       %[[X:.*]] = llm.embedding
// CHECK:       %[[A:.*]] = llm.attention "a" %[[X]], %[[X]], %[[X]]
// CHECK-NEXT:  %[[AW:.*]] = llm.select_rows "a.wanted" %[[A]]
// CHECK-NEXT:  %[[B:.*]] = llm.attention "b" %[[AW]], %[[X]], %[[X]]
// CHECK-NEXT:  return %[[B]]
func.func @shared_cache(%tokens: !ids, %positions: !ids, %wanted: !ids) -> !rows {
  %w = llm.weight "w" : !matrix
  %x = llm.embedding "x" %tokens, %w : (!ids, !matrix) -> !rows
  %a = llm.attention "a" %x, %x, %x, %positions {head_dim = 4, scale = 1.0 : f32, window = 0}
      : (!rows, !rows, !rows, !ids) -> !rows
  %b = llm.attention "b" %a, %x, %x, %positions {head_dim = 4, scale = 1.0 : f32, window = 0}
      : (!rows, !rows, !rows, !ids) -> !rows
  %last = llm.select_rows "wanted" %b, %wanted : (!rows, !ids) -> !rows
  return %last : !rows
}
