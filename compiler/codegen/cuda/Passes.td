include "mlir/Pass/PassBase.td"

def GenerateGpuKernels : Pass<"stage-generate-gpu-kernels", "::mlir::ModuleOp"> {
  let summary = "Generate the kernels of every stage for an NVIDIA GPU";
  let description = [{
    Needs placed weights and planned memory. Adds a `gpu.module` named `cuda`, and gives each stage
    a `launches` attribute: the fields of an `IngotLaunch` for each of its kernels. Those that
    suit the number of rows run in the order of the list. Atomics only count finished blocks, so
    equal steps give equal bits. Sets `stage.invariant_rows` on each entry.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def JoinStages : Pass<"stage-join", "::mlir::func::FuncOp"> {
  let summary = "Join each matmul and each attention to the row stage after it";
  let description = [{
    In a small step, the last block of threads to finish then runs the row stage, which saves a
    launch. Run it before `stage-plan-memory`.
  }];
}
