#include "ops.h"

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>

#include <atomic>
#include <exception>
#include <string_view>

#include "births.h"
#include "common_ops.h"
#include "index_rules.h"
#include "open_ops.h"
#include "patch.h"
#include "quiet_calls.h"
#include "runtime.h"
#include "stacks.h"

namespace gpuguard::bridge {
namespace {

bool checks_indices = false;
std::atomic<bool> sees_built_in_nodes = false;

void AddTensor(const c10::IValue& value, OpenOp& op) {
  if (value.isTensor()) op.Add(*value.unsafeToTensorImpl());
}

void AddTensors(c10::ArrayRef<const c10::IValue> arguments, OpenOp& op) {
  for (const c10::IValue& argument : arguments) {
    AddTensor(argument, op);
    if (!argument.isList()) continue;
    for (const c10::IValue& item : argument.toListRef()) {
      if (op.IsFull() || !(item.isTensor() || item.isNone())) break;
      AddTensor(item, op);
    }
  }
}

bool IsBackward(const at::RecordFunction& call) {
  return call.scope() == at::RecordScope::BACKWARD_FUNCTION;
}

bool IsBuiltIn(std::string_view name) { return name.substr(0, 6) == "aten::"; }

// Ops have a namespace, and autograd functions a sequence number. The rest are profiler ranges,
// which may end anywhere and outlive their arguments.
bool IsOp(const at::RecordFunction& call, std::string_view name) {
  return IsBuiltIn(name) || IsBackward(call) ||
         (!call.isAsync() && (call.seqNr() >= 0 || name.find("::") != std::string_view::npos));
}

std::unique_ptr<at::ObserverContext> OnStart(const at::RecordFunction& call) {
  const std::string_view name = call.name();
  if (forked || !IsOp(call, name)) return nullptr;
  OpenOp& op = OpenOps::OfThisThread().emplace_back(&call, name);
  if (IsBackward(call)) {
    // A node may release its arguments as it runs, so they are not kept.
    EnterBackward(op.name.data(), call.forwardThreadId(), call.seqNr());
    return nullptr;
  }
  AddTensors(call.inputs(), op);
  op.has_index_check =
      checks_indices && op.tensor_count != 0 && BeginIndexCheck(op.name, call.inputs());
  return nullptr;
}

uint64_t NumberNode() {
  const uint64_t sequence = at::sequence_number::get_and_increment();
  if (!forked) RememberForward(at::RecordFunction::currentThreadId(), sequence);
  return sequence;
}

void OnEnd(const at::RecordFunction& call, at::ObserverContext* /*unused*/) {
  OpenOps& open = OpenOps::OfThisThread();
  const auto op = open.Find(&call);
  if (op == open.end()) return;
  if (IsBackward(call)) {
    LeaveBackward();
  } else if (call.seqNr() >= 0 && !(sees_built_in_nodes && IsBuiltIn(op->name)) &&
             at::sequence_number::peek() > static_cast<uint64_t>(call.seqNr())) {
    // An autograd function, or an extension's op, makes its node outside libtorch_cpu.
    RememberForward(call.threadId(), call.seqNr());
  }
  if (op->has_index_check) runtime->end_index_check();
  if (op->tensor_count != 0 && op->name == "aten::resize_" && std::uncaught_exceptions() == 0) {
    DescribeResized(*op->tensors[0]);
  }
  open.erase(op);
}

}  // namespace

void WatchOps() {
  checks_indices = !OptionIs("index", "0");
  at::RecordFunctionCallback callback(OnStart, OnEnd);
  at::addGlobalCallback(callback.scopes({at::RecordScope::BACKWARD_FUNCTION}));
  at::addGlobalCallback(callback.scopes({at::RecordScope::FUNCTION}).needsInputs(true));
  if (const std::optional<LoadedLibrary> library = LoadedLibrary::Named("libtorch_cpu.so")) {
    if (ReplaceImport(*library, at::sequence_number::get_and_increment, NumberNode)) {
      sees_built_in_nodes = true;
      SkipQuietCalls(*library, OnStart);
      WrapCommonOps();
    }
  }
}

}  // namespace gpuguard::bridge
