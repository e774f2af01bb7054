// RecordFunction boxes the arguments of each op that it reports, which costs more than all else
// that the bridge does. So the common ops of training are followed by wrappers of their own types,
// which PyTorch's libraries are made to call instead.
#ifndef GPUGUARD_BRIDGE_COMMON_OPS_H_
#define GPUGUARD_BRIDGE_COMMON_OPS_H_

namespace gpuguard::bridge {

// A call that does not go through a wrapper, as an extension's, is still RecordFunction's to
// report.
void WrapCommonOps();

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_COMMON_OPS_H_
