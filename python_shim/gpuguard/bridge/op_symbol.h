#ifndef GPUGUARD_BRIDGE_OP_SYMBOL_H_
#define GPUGUARD_BRIDGE_OP_SYMBOL_H_

#include <cstdlib>
#include <string_view>

namespace gpuguard::bridge {

// The NAME of the mangled at::_ops::NAME::call, or "". A NUL must follow `symbol`.
inline std::string_view OpCalledBy(std::string_view symbol) {
  constexpr std::string_view kNamespace = "_ZN2at4_ops";
  constexpr std::string_view kMethod = "4callE";
  if (symbol.substr(0, kNamespace.size()) != kNamespace) return "";
  char* name = nullptr;
  const size_t length = std::strtoul(symbol.data() + kNamespace.size(), &name, 10);
  symbol.remove_prefix(name - symbol.data());
  const bool is_call = length < symbol.size() && symbol.substr(length, kMethod.size()) == kMethod;
  return is_call ? symbol.substr(0, length) : "";
}

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_OP_SYMBOL_H_
