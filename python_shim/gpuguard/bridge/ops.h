// Follows the ops that each thread is in, through PyTorch's RecordFunction callbacks.
#ifndef GPUGUARD_BRIDGE_OPS_H_
#define GPUGUARD_BRIDGE_OPS_H_

namespace gpuguard::bridge {

void WatchOps();

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_OPS_H_
