// RUN: ingot-opt %s --stage-plan-memory | ingot-opt | FileCheck %s

!rows = !stage.rows<all, 32 x f32>

// A row's 2 cache lines are made an odd 3, so a buffer is 512 * 192 = 98304 bytes. "c" can take the
// place of "a", but not of "b", which the stage that writes it reads. The result lies past them all.
// CHECK-LABEL: func @reuse
// CHECK-SAME:  stage.arena_bytes = 294912
// CHECK: stage.buffer "a" at 0 stride 192
// CHECK: stage.buffer "b" at 98304 stride 192
// CHECK: stage.buffer "c" at 0 stride 192
// CHECK: stage.buffer "result" at 196608 stride 192
func.func @reuse() -> !rows {
  %a = stage.buffer "a" : !rows
  %b = stage.buffer "b" : !rows
  %c = stage.buffer "c" : !rows
  %result = stage.buffer "result" : !rows
  stage.all_reduce "1" %a into %b {ops = []} : !rows, !rows
  stage.all_reduce "2" %b into %c {ops = []} : !rows, !rows
  stage.all_reduce "3" %c into %result {ops = []} : !rows, !rows
  return %result : !rows
}

// A layer holds keys and values for 32 positions: 2 * 32 * 3 * 8 elements.
// CHECK-LABEL: func @caches
// CHECK-SAME:  stage.cache_block_bytes = 9216
// CHECK: stage.cache "k0", "v0" at 0 stride 9216
// CHECK: stage.cache "k1", "v1" at 3072 stride 9216
func.func @caches() {
  %0 = stage.cache "k0", "v0" : !stage.cache<3 x 8 x f16>
  %1 = stage.cache "k1", "v1" : !stage.cache<3 x 8 x f32>
  return
}

// Every pool has pages of two layers, so the five sliding layers take three pools.
// CHECK-LABEL: func @pools
// CHECK-SAME:  stage.cache_block_bytes = 24576
// CHECK-SAME:  stage.pool_windows = array<i64: 8, 8, 8, 0>
// CHECK: stage.cache "k0", "v0" at 0 stride 6144 {window = 8 : i64}
// CHECK: stage.cache "k1", "v1" at 3072 stride 6144 {window = 8 : i64}
// CHECK: stage.cache "k2", "v2" at 0 stride 6144 {pool = 3 : i64}
// CHECK: stage.cache "k3", "v3" at 0 stride 6144 {pool = 1 : i64, window = 8 : i64}
// CHECK: stage.cache "k4", "v4" at 3072 stride 6144 {pool = 1 : i64, window = 8 : i64}
// CHECK: stage.cache "k5", "v5" at 3072 stride 6144 {pool = 3 : i64}
// CHECK: stage.cache "k6", "v6" at 0 stride 6144 {pool = 2 : i64, window = 8 : i64}
func.func @pools() {
  %0 = stage.cache "k0", "v0" {window = 8} : !stage.cache<3 x 8 x f16>
  %1 = stage.cache "k1", "v1" {window = 8} : !stage.cache<3 x 8 x f16>
  %2 = stage.cache "k2", "v2" : !stage.cache<3 x 8 x f16>
  %3 = stage.cache "k3", "v3" {window = 8} : !stage.cache<3 x 8 x f16>
  %4 = stage.cache "k4", "v4" {window = 8} : !stage.cache<3 x 8 x f16>
  %5 = stage.cache "k5", "v5" : !stage.cache<3 x 8 x f16>
  %6 = stage.cache "k6", "v6" {window = 8} : !stage.cache<3 x 8 x f16>
  return
}

// Joined stages run at once, so the output of the rows cannot take the place of the matmul's input.
// CHECK-LABEL: func @joined
// CHECK: stage.buffer "a" at 0 stride 192
// CHECK: stage.buffer "b" at 98304 stride 192
// CHECK: stage.buffer "c" at 196608 stride 192
func.func @joined() {
  %a = stage.buffer "a" : !rows
  %b = stage.buffer "b" : !rows
  %c = stage.buffer "c" : !rows
  %w = stage.weight "w" : tensor<32x32xf32>
  stage.joined "both" attributes {ops = []} {
    stage.matmul "1" %a by %w into %b {ops = []} : !rows, tensor<32x32xf32>, !rows {
    ^bb0(%row: tensor<?x32xf32>):
      stage.yield %row : tensor<?x32xf32>
    }
    stage.rows "2" of %b into %c {ops = []} : !rows, !rows {
    ^bb0(%row: tensor<?x32xf32>):
      stage.yield %row : tensor<?x32xf32>
    }
  }
  return
}

// "wide" does not fit the gap that "a" leaves.
// CHECK-LABEL: func @a_gap_too_small
// CHECK: stage.buffer "a" at 0
// CHECK: stage.buffer "b" at 98304
// CHECK: stage.buffer "wide" at 196608
func.func @a_gap_too_small() {
  %a = stage.buffer "a" : !rows
  %b = stage.buffer "b" : !rows
  %wide = stage.buffer "wide" : !stage.rows<all, 64 x f32>
  stage.all_reduce "1" %a into %b {ops = []} : !rows, !rows
  stage.gather "2" %b into %wide {cuts = array<i64: 0, 32, 64>, ops = [], rank = 0 : i64}
      : !rows, !stage.rows<all, 64 x f32>
  return
}
