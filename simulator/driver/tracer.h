// How the CUPTI stand-in sees the driver's calls, those that bypass the exports' symbols included.

#ifndef GPUGUARD_SIMULATOR_DRIVER_TRACER_H_
#define GPUGUARD_SIMULATOR_DRIVER_TRACER_H_

#include <cuda.h>

#include <cstdint>

namespace gpuguard::sim {

// Called with no lock before each cuMem* call, when `result` is null, and again after it. Each of
// the `arguments` is widened to a word.
using Tracer = void (*)(const char* symbol, const uint64_t* arguments, CUcontext context,
                        const CUresult* result);

// The driver exports a function of this name that takes a Tracer.
#define SIM_SET_TRACER "gpuguard_sim_set_tracer"

}  // namespace gpuguard::sim

#endif  // GPUGUARD_SIMULATOR_DRIVER_TRACER_H_
