// Where a kernel's shared arrays lie.
#include <algorithm>
#include <set>

#include "code/declarations.h"
#include "code/routine.h"
#include "machine/card.h"
#include "memory/addresses.h"

namespace sim {
namespace {

constexpr size_t kWidestAccess = 16, kWidestGap = 16 * 1024;

struct Mentions {
  std::vector<const Variable*> shared;
  bool has_wgmma = false;
};

// In the kernel, or in any function that it could call.
Mentions mentions_of(const Function& entry) {
  Mentions found;
  std::set<const void*> seen = {&entry};
  std::vector<const Term*> terms;
  const auto look_into = [&](const Function& function) {
    for (auto each = function.statements.rbegin(); each != function.statements.rend(); ++each) {
      found.has_wgmma |= each->name.starts_with("wgmma.");
      for (const Term& operand : each->operands) terms.push_back(&operand);
    }
  };
  for (look_into(entry); !terms.empty();) {
    const Term& term = *terms.back();
    terms.pop_back();
    for (const Term& part : term.parts) terms.push_back(&part);
    if (term.function && seen.insert(term.function).second) look_into(*term.function);
    if (!term.variable || !seen.insert(term.variable).second) continue;
    if (term.variable->space == Space::kShared) found.shared.push_back(term.variable);
    for (const Variable::Pointer& pointer : term.variable->pointers)
      terms.push_back(&pointer.target);
  }
  return found;
}

// ptxas packs the arrays in an order of its own. So an array is sure of more alignment than it
// declares only if the sizes of all the others are multiples of that.
size_t sure_alignment(const Variable& array, const std::vector<const Variable*>& all) {
  size_t sizes = kWidestAccess;
  for (const Variable* other : all) sizes |= other == &array ? 0 : other->bytes;
  return std::max(array.alignment, sizes & -sizes);
}

// It gets no more than that, so that a wider access shows as misaligned.
size_t place(size_t end, size_t alignment) {
  end += -end % alignment;
  return alignment < kWidestAccess && end % (2 * alignment) == 0 ? end + alignment : end;
}

}  // namespace

void lay_out_shared_memory(Kernel& kernel) {
  Kernel::Code& code = *kernel.code;
  const Mentions mentions = mentions_of(code.entry);
  std::vector<const Variable*> fixed, dynamic;
  for (const Variable* variable : mentions.shared) {
    (variable->is_extern ? dynamic : fixed).push_back(variable);
    kernel.static_shared_bytes += variable->is_extern ? 0 : variable->bytes;
  }
  // Not everyone masks the address in a wgmma's descriptor, so there gaps must do without tags.
  const size_t most_bytes =
      dynamic.empty() ? std::min(kernel.static_shared_bytes, kMaxSharedBytes) : kMaxSharedBytes;
  const size_t gap =
      std::min((kUnusedSharedOffset - most_bytes) / (fixed.size() + 2), kWidestGap) / 1024 * 1024;
  size_t end = kSharedBytesOfDriver;
  const auto add = [&](SharedArray array) {
    const size_t offset = place(end, array.alignment);
    const size_t tag = mentions.has_wgmma ? 0 : (code.shared_arrays.size() + 1) % kSharedTags;
    array.begin = (tag << kSharedTagShift) + offset;
    end = offset + array.bytes + (mentions.has_wgmma ? gap : 0);
    if (end > 2 * kMaxSharedBytes) throw ReadError{kernel.name + " has too much shared memory"};
    code.shared_arrays.push_back(array);
    return array.begin;
  };

  for (const Variable* variable : fixed) {
    code.addresses[variable] =
        add({array_declared_as(*variable), sure_alignment(*variable, fixed)});
  }
  SharedArray all_dynamic = {{"dynamic shared memory"}, kWidestAccess};
  if (!dynamic.empty()) all_dynamic = {array_declared_as(*dynamic[0]), kWidestAccess};
  for (const Variable* variable : dynamic) {
    all_dynamic.alignment = std::max(all_dynamic.alignment, variable->alignment);
  }
  const uint64_t begin = add(all_dynamic);
  for (const Variable* variable : dynamic) code.addresses[variable] = begin;
}

}  // namespace sim
