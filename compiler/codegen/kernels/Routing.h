// The code of the ops around the experts' products, for every back end.
#pragma once

#include "compiler/codegen/kernels/RowWalk.h"

namespace ingot::kernels {

/// `bias` is empty if the op has none.
Values route(RowWalk &walk, llm::RouteOp op, const Values &scores, const Values &bias);
Values routeAll(Emitter &k, llm::RouteAllOp op);
Values expertBias(llm::ExpertBiasOp op, const Values &route, const Values &bias);
Values combine(Emitter &k, llm::CombineOp op, const Values &results, const Values &route);

/// The expert that a row of a route chooses in this place, or -1 if this shard lacks it.
inline Val chosenExpert(Val routeRow, Val choice) {
  return (routeRow + choice * FloatBytes).load(F32).to(I32).to(I64);
}

} // namespace ingot::kernels
