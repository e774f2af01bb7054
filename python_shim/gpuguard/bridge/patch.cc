#include "patch.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace gpuguard::bridge {

void OverwriteSlot(void** slot, void* value) {
  const auto page_bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t page = reinterpret_cast<uintptr_t>(slot) / page_bytes * page_bytes;
  bool sealed = false;
  for (const LoadedLibrary& library : LoadedLibrary::All()) {
    sealed |= library.IsSealed(page, page_bytes);
  }
  if (sealed && mprotect(reinterpret_cast<void*>(page), page_bytes, PROT_READ | PROT_WRITE) != 0) {
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
  __atomic_store_n(slot, value, __ATOMIC_RELEASE);
  if (sealed) mprotect(reinterpret_cast<void*>(page), page_bytes, PROT_READ);
}

bool ReplaceImports(const LoadedLibrary& library,
                    const std::function<void*(const char*)>& replacement_of) {
  bool any = false;
  library.VisitImports([&](const char* symbol, void** slot) {
    if (void* replacement = replacement_of(symbol)) {
      OverwriteSlot(slot, replacement);
      any = true;
    }
  });
  return any;
}

bool ReplaceImport(const LoadedLibrary& library, const char* symbol, void* replacement) {
  return ReplaceImports(library, [&](const char* each) {
    return std::strcmp(each, symbol) == 0 ? replacement : nullptr;
  });
}

const char* SymbolOf(const void* function) {
  Dl_info found{};
  return dladdr(function, &found) != 0 && found.dli_sname != nullptr ? found.dli_sname : "";
}

}  // namespace gpuguard::bridge
