// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @constant() {
  // expected-error @+1 {{expects values that fill 'tensor<2xf32>'}}
  %c = stage.constant(array<f32: 1.0>) : tensor<2xf32>
  return
}

// -----

func.func @embed_width(%a0: tensor<4x4xf32>, %a1: !stage.rows<all, 8 x f32>) {
  // expected-error @+1 {{expects a width of 8, got}}
  stage.embed "s" tokens in %a0 into %a1 {ops = []} : tensor<4x4xf32>, !stage.rows<all, 8 x f32>
  return
}

// -----

func.func @embed_rows(%a0: tensor<4x4xf32>, %a1: !stage.rows<wanted, 4 x f32>) {
  // expected-error @+1 {{expects all rows, got}}
  stage.embed "s" tokens in %a0 into %a1 {ops = []} : tensor<4x4xf32>, !stage.rows<wanted, 4 x f32>
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @rows_take(%x: !all) {
  // expected-error @+1 {{expects a region that takes}}
  stage.rows "s" of %x into %x {ops = []} : !all, !all {
  ^bb0(%r: !row, %s: !row):
    stage.yield %r : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @rows_yield(%x: !all, %y: !stage.rows<all, 4 x f32 as bf16>) {
  // expected-error @+1 {{expects a region that yields}}
  stage.rows "s" of %x into %y {ops = []} : !all, !stage.rows<all, 4 x f32 as bf16> {
  ^bb0(%r: !row):
    stage.yield %r : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @rows_form(%x: !all, %y: !stage.rows<all, 4 x f16 as f32>) {
  // expected-error @+1 {{cannot write}}
  stage.rows "s" of %x into %y {ops = []} : !all, !stage.rows<all, 4 x f16 as f32> {
  ^bb0(%r: !row):
    stage.yield %r : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @rows_anchor(%x: !all) {
  // expected-error @+1 {{cannot hold llm.all_reduce}}
  stage.rows "s" of %x into %x {ops = []} : !all, !all {
  ^bb0(%r: !row):
    %0 = llm.all_reduce "sum" %r : (!row) -> !row
    stage.yield %0 : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @rows_table(%x: !all) {
  // expected-error @+1 {{expects the tables}}
  stage.rows "s" of %x into %x {ops = []} : !all, !all {
  ^bb0(%r: !row):
    %0 = llm.permute "p" %r {order = array<i32: 1, 0, 3, 2>} : (!row) -> !row
    stage.yield %0 : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @rows_selection(%x: !all, %y: !stage.rows<wanted, 4 x f32>) {
  // expected-error @+1 {{must have operand 0 of llm.select_rows among its inputs}}
  stage.rows "s" of %x into %y {ops = []} : !all, !stage.rows<wanted, 4 x f32> {
  ^bb0(%r: !row):
    %0 = llm.add "twice" %r, %r : !row
    %1 = stage.step wanted : tensor<?xi32>
    %2 = llm.select_rows "wanted" %0, %1 : (!row, tensor<?xi32>) -> !row
    stage.yield %2 : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @rows_from_wanted(%x: !stage.rows<wanted, 4 x f32>, %y: !all) {
  // expected-error @+1 {{expects all rows, got}}
  stage.rows "s" of %x into %y {ops = []} : !stage.rows<wanted, 4 x f32>, !all {
  ^bb0(%r: !row):
    stage.yield %r : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @rows_of_both_sets(%x: !all, %y: !stage.rows<wanted, 4 x f32>) {
  // expected-error @+1 {{writes either all rows or the wanted ones}}
  stage.rows "s" of %x into %y, %x {ops = []} : !all, !stage.rows<wanted, 4 x f32>, !all {
  ^bb0(%r: !row):
    stage.yield %r, %r : !row, !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @matmul_types(%x: !stage.rows<all, 4 x !llm.q8>, %w: tensor<4x4xf32>, %y: !all) {
  // expected-error @+1 {{cannot multiply '!llm.q8' by 'f32'}}
  stage.matmul "s" %x by %w into %y {ops = []} : !stage.rows<all, 4 x !llm.q8>, tensor<4x4xf32>, !all {
  ^bb0(%r: !row):
    stage.yield %r : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @matmul_norm(%x: !all, %w: tensor<4x4xf32>, %g: tensor<4xf32>) {
  // expected-error @+1 {{cannot hold llm.rms_norm}}
  stage.matmul "s" %x by %w with %g into %x {ops = []} : !all, tensor<4x4xf32>, tensor<4xf32>, !all {
  ^bb0(%r: !row, %s: tensor<4xf32>):
    %0 = llm.rms_norm "n" %r, %s {epsilon = 1.0 : f32} : (!row, tensor<4xf32>) -> !row
    stage.yield %0 : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @matmul_no_product(%x: !all, %w: tensor<4x4xf32>) {
  // expected-error @+1 {{expects each output to depend on one product or two}}
  stage.matmul "s" %x by %w with %x into %x {ops = []} : !all, tensor<4x4xf32>, !all, !all {
  ^bb0(%p: !row, %r: !row):
    stage.yield %r : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @matmul_product_twice(%x: !all, %w: tensor<4x4xf32>) {
  // expected-error @+1 {{expects each product to reach one output}}
  stage.matmul "s" %x by %w into %x, %x {ops = []} : !all, tensor<4x4xf32>, !all, !all {
  ^bb0(%r: !row):
    stage.yield %r, %r : !row, !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @matmul_rows(%x: !stage.rows<wanted, 4 x f32>, %w: tensor<4x4xf32>, %y: !all) {
  // expected-error @+1 {{expects wanted rows, got}}
  stage.matmul "s" %x by %w into %y {ops = []} : !stage.rows<wanted, 4 x f32>, tensor<4x4xf32>, !all {
  ^bb0(%r: !row):
    stage.yield %r : !row
  }
  return
}

// -----

!all = !stage.rows<all, 4 x f32>
!row = tensor<?x4xf32>
func.func @joined(%x: !all, %y: !all, %w: tensor<4x4xf32>) {
  // expected-error @+1 {{expects a stage.matmul, or attention and its merge, and a stage.rows}}
  stage.joined "s" attributes {ops = []} {
    stage.rows "r" of %x into %y {ops = []} : !all, !all {
    ^bb0(%r: !row):
      stage.yield %r : !row
    }
    stage.matmul "m" %x by %w into %x {ops = []} : !all, tensor<4x4xf32>, !all {
    ^bb0(%r: !row):
      stage.yield %r : !row
    }
  }
  return
}

// -----

func.func @attend_heads(%a0: !stage.rows<all, 6 x f32>, %a1: !stage.cache<2 x 2 x f16>, %a2: !stage.partials<3 x 2, positions 64>) {
  // expected-error @+1 {{expects an f32, f16 or int8 cache whose heads divide those of}}
  stage.attend "s" %a0, %a1 into %a2, %a0 {ops = [], scale = 1.0 : f32, window = 0} : !stage.rows<all, 6 x f32>, !stage.cache<2 x 2 x f16>, !stage.partials<3 x 2, positions 64>, !stage.rows<all, 6 x f32>
  return
}

// -----

func.func @attend_partials(%a0: !stage.rows<all, 4 x f32>, %a1: !stage.cache<1 x 4 x f16>, %a2: !stage.partials<2 x 2, positions 64>, %a3: !stage.rows<all, 4 x f32>) {
  // expected-error @+1 {{expects partials with the head size of the cache}}
  stage.attend "s" %a0, %a1 into %a2, %a3 {ops = [], scale = 1.0 : f32, window = 0} : !stage.rows<all, 4 x f32>, !stage.cache<1 x 4 x f16>, !stage.partials<2 x 2, positions 64>, !stage.rows<all, 4 x f32>
  return
}

// -----

func.func @attend_window(%a0: !stage.rows<all, 4 x f32>, %a2: !stage.partials<1 x 4, positions 64>) {
  %a1 = stage.cache "k", "v" {window = 8} : !stage.cache<1 x 4 x f16>
  // expected-error @+1 {{reads more than the 8 positions that its cache keeps}}
  stage.attend "s" %a0, %a1 into %a2, %a0 {ops = [], scale = 1.0 : f32, window = 9} : !stage.rows<all, 4 x f32>, !stage.cache<1 x 4 x f16>, !stage.partials<1 x 4, positions 64>, !stage.rows<all, 4 x f32>
  return
}

// -----

func.func @merge_width(%a0: !stage.partials<2 x 4, positions 64>, %a1: !stage.rows<all, 4 x f32>) {
  // expected-error @+1 {{expects a width of 8, got}}
  stage.merge "s" %a0 into %a1 {ops = [], window = 0} : !stage.partials<2 x 4, positions 64>, !stage.rows<all, 4 x f32>
  return
}
