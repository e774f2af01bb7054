#ifndef GPUGUARD_BRIDGE_LOADED_LIBRARY_H_
#define GPUGUARD_BRIDGE_LOADED_LIBRARY_H_

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace gpuguard::bridge {

// Reads the ELF tables of a library in memory. The library must stay loaded.
class LoadedLibrary {
 public:
  struct Function {
    uintptr_t begin, end;
  };

  static std::vector<LoadedLibrary> All();
  static std::optional<LoadedLibrary> Named(std::string_view file_name);

  // Its exported functions whose symbols are wanted, in order of address.
  std::vector<Function> Functions(const std::function<bool(const char*)>& wanted) const;

  // Whether the loader made the page at `page` read-only after it relocated the library.
  bool IsSealed(uintptr_t page, size_t page_bytes) const;

  // Shows each table entry through which the library calls an exported function, with its symbol.
  void VisitImports(const std::function<void(const char* symbol, void** slot)>& visit) const;

 private:
  explicit LoadedLibrary(const dl_phdr_info& info) : info_(info) {}

  const ElfW(Phdr) * Segment(uint32_t type) const;
  size_t SymbolCount() const;
  uintptr_t DynamicValue(int64_t tag) const;
  template <typename Entry>
  const Entry* DynamicTable(int64_t tag) const;

  dl_phdr_info info_;
};

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_LOADED_LIBRARY_H_
