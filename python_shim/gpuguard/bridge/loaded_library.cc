#include "loaded_library.h"

#include <algorithm>
#include <utility>

namespace gpuguard::bridge {
namespace {

bool IsCallRelocation(uint64_t type) {
#if defined(__aarch64__)
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#else
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#endif
}

}  // namespace

std::vector<LoadedLibrary> LoadedLibrary::All() {
  std::vector<LoadedLibrary> all;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* out) {
        static_cast<std::vector<LoadedLibrary>*>(out)->push_back(LoadedLibrary(*info));
        return 0;
      },
      &all);
  return all;
}

std::optional<LoadedLibrary> LoadedLibrary::Named(std::string_view file_name) {
  for (const LoadedLibrary& library : All()) {
    const std::string_view path = library.info_.dlpi_name;
    if (path.substr(path.rfind('/') + 1) == file_name) return library;
  }
  return std::nullopt;
}

const ElfW(Phdr) * LoadedLibrary::Segment(uint32_t type) const {
  for (int i = 0; i < info_.dlpi_phnum; ++i) {
    if (info_.dlpi_phdr[i].p_type == type) return &info_.dlpi_phdr[i];
  }
  return nullptr;
}

uintptr_t LoadedLibrary::DynamicValue(int64_t tag) const {
  const auto* entry =
      reinterpret_cast<const ElfW(Dyn)*>(info_.dlpi_addr + Segment(PT_DYNAMIC)->p_vaddr);
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

template <typename Entry>
const Entry* LoadedLibrary::DynamicTable(int64_t tag) const {
  // glibc relocates these entries, unless their segment is read-only.
  const uintptr_t value = DynamicValue(tag);
  return reinterpret_cast<const Entry*>(value < info_.dlpi_addr ? info_.dlpi_addr + value : value);
}

// Only the hash table tells: the last symbol ends the chain of the bucket that starts latest.
size_t LoadedLibrary::SymbolCount() const {
  if (DynamicValue(DT_GNU_HASH) == 0) return 0;
  struct Header {
    uint32_t buckets, first_hashed, filter_words, filter_shift;
  };
  const auto* header = DynamicTable<Header>(DT_GNU_HASH);
  const auto* filter = reinterpret_cast<const uintptr_t*>(header + 1);
  const auto* buckets = reinterpret_cast<const uint32_t*>(filter + header->filter_words);
  const uint32_t* chains = buckets + header->buckets;
  uint32_t last = *std::max_element(buckets, chains);
  if (last < header->first_hashed) return header->first_hashed;
  while ((chains[last - header->first_hashed] & 1) == 0) ++last;
  return last + 1;
}

std::vector<LoadedLibrary::Function> LoadedLibrary::Functions(
    const std::function<bool(const char*)>& wanted) const {
  const auto* symbols = DynamicTable<ElfW(Sym)>(DT_SYMTAB);
  const auto* names = DynamicTable<char>(DT_STRTAB);
  std::vector<Function> functions;
  for (size_t i = 0, count = SymbolCount(); i < count; ++i) {
    const ElfW(Sym) & symbol = symbols[i];
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const uintptr_t begin = info_.dlpi_addr + symbol.st_value;
    if (wanted(names + symbol.st_name)) functions.push_back({begin, begin + symbol.st_size});
  }
  std::sort(functions.begin(), functions.end(), [](auto a, auto b) { return a.begin < b.begin; });
  return functions;
}

bool LoadedLibrary::IsSealed(uintptr_t page, size_t page_bytes) const {
  const auto* sealed = Segment(PT_GNU_RELRO);
  if (sealed == nullptr) return false;
  const uintptr_t begin = info_.dlpi_addr + sealed->p_vaddr;
  // The loader rounds both ends down.
  return begin < page + page_bytes && page + page_bytes <= begin + sealed->p_memsz;
}

void LoadedLibrary::VisitImports(const std::function<void(const char*, void**)>& visit) const {
  const auto* symbols = DynamicTable<ElfW(Sym)>(DT_SYMTAB);
  const auto* names = DynamicTable<char>(DT_STRTAB);
  for (const auto& [table, size] : {std::pair{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}}) {
    const auto* relocations = DynamicTable<ElfW(Rela)>(table);
    for (size_t i = 0, count = DynamicValue(size) / sizeof(ElfW(Rela)); i < count; ++i) {
      const ElfW(Rela) & relocation = relocations[i];
      if (!IsCallRelocation(ELF64_R_TYPE(relocation.r_info))) continue;
      visit(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name,
            reinterpret_cast<void**>(info_.dlpi_addr + relocation.r_offset));
    }
  }
}

}  // namespace gpuguard::bridge
