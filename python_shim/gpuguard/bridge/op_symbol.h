#ifndef GPUGUARD_BRIDGE_OP_SYMBOL_H_
#define GPUGUARD_BRIDGE_OP_SYMBOL_H_

#include <cstdlib>
#include <cstring>
#include <string_view>

namespace gpuguard::bridge {

// The NAME of the mangled at::_ops::NAME::call, or "".
inline std::string_view OpCalledBy(const char* symbol) {
  constexpr std::string_view kNamespace = "_ZN2at4_ops";
  constexpr std::string_view kMethod = "4callE";
  if (std::strncmp(symbol, kNamespace.data(), kNamespace.size()) != 0) return "";
  char* name = nullptr;
  const size_t length = std::strtoul(symbol + kNamespace.size(), &name, 10);
  const std::string_view rest = name;
  const bool is_call = length < rest.size() && rest.substr(length, kMethod.size()) == kMethod;
  return is_call ? rest.substr(0, length) : "";
}

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_OP_SYMBOL_H_
