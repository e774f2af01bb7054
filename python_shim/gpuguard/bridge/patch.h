// Redirects calls in libraries that are already loaded. Each change is one atomic store, so other
// threads may be running the code.
#ifndef GPUGUARD_BRIDGE_PATCH_H_
#define GPUGUARD_BRIDGE_PATCH_H_

#include <cstddef>
#include <cstring>
#include <functional>

#include "loaded_library.h"

namespace gpuguard::bridge {

// Stores `value` in a library's table, which may be read-only after relocation. Throws on failure.
void OverwriteSlot(void** slot, void* value);

// Makes `library` call `replacement_of(symbol)` where it would call the exported function `symbol`,
// unless that is null. Returns whether it had any such call.
bool ReplaceImports(const LoadedLibrary& library,
                    const std::function<void*(const char* symbol)>& replacement_of);

// The same for one function.
bool ReplaceImport(const LoadedLibrary& library, const char* symbol, void* replacement);

// The symbol of an exported function, or "".
const char* SymbolOf(const void* function);

template <typename Function>
bool ReplaceImport(const LoadedLibrary& library, Function* original, Function* replacement) {
  return ReplaceImport(library, SymbolOf(reinterpret_cast<void*>(original)),
                       reinterpret_cast<void*>(replacement));
}

// Makes every object of the class of `object` call `replacement` for the virtual `method`, after
// setting `original`. In the Itanium C++ ABI a method is a function that takes the object first.
template <typename Object, typename Class, typename Result, typename... Arguments>
void ReplaceVirtual(Object* object, Result (Class::*method)(Arguments...),
                    Result (*replacement)(Object*, Arguments...),
                    Result (*&original)(Object*, Arguments...)) {
  std::ptrdiff_t offset = 0;  // Into the table of virtuals; plus one on x86.
  std::memcpy(&offset, &method, sizeof(offset));
  void** slot = *reinterpret_cast<void***>(static_cast<Class*>(object)) + offset / sizeof(void*);
  original = reinterpret_cast<decltype(replacement)>(*slot);
  OverwriteSlot(slot, reinterpret_cast<void*>(replacement));
}

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_PATCH_H_
