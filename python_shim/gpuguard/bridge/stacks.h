// The Python stack behind a launch or an allocation. Nothing here takes the GIL.
//
// In a backward pass the stack goes on: after the thread's own Python frames, if it has any, comes
// a frame in the file "<backward>" that names the autograd node, and then the forward call.
#ifndef GPUGUARD_BRIDGE_STACKS_H_
#define GPUGUARD_BRIDGE_STACKS_H_

#include <cstdint>

namespace gpuguard::bridge {

// The runtime's name for the calling thread's stack, or 0.
uint32_t CurrentStack();

// Says that the thread's innermost Python frame stays where it is for this object's lifetime, as in
// any call from Python to C++. The stack is then read once for all that is allocated and launched.
class SteadyStack {
 public:
  SteadyStack();
  SteadyStack(const SteadyStack&) = delete;
  SteadyStack& operator=(const SteadyStack&) = delete;
  ~SteadyStack();

 private:
  bool outermost_;
};

// Notes that the calling thread, which RecordFunction calls `thread`, is the one making its
// autograd node number `sequence`, unless that is known. Only the latest few hundred thousand nodes
// are remembered.
void RememberForward(uint64_t thread, uint64_t sequence);

// Brackets the run of an autograd node on the calling thread. Calls nest. `name` must stay valid
// until then; `made_on` and `sequence` are the thread and the number of the node's making.
void EnterBackward(const char* name, uint64_t made_on, uint64_t sequence);
void LeaveBackward();

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_STACKS_H_
