#include "memory/array.h"

#include "report/fault.h"

namespace sim {

std::string Array::element_at(long long offset) const {
  const long long size = element_bytes;
  if (bytes == element_bytes && offset == 0) return name;
  const bool is_one_struct = element_bytes > 16 && bytes < 2 * element_bytes;
  if (size == 0 || (is_one_struct && size_t(offset) < bytes)) {
    return text("byte %lld of %s", offset, name.c_str());
  }
  return text("%s[%lld]", name.c_str(), (offset - (offset < 0 ? size - 1 : 0)) / size);
}

std::string Array::size() const {
  const size_t count = element_bytes ? bytes / element_bytes : bytes;
  return text("%zu %s%s", count, element_bytes ? "element" : "byte", count == 1 ? "" : "s");
}

}  // namespace sim
