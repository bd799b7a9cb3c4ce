// Where a kernel's shared arrays lie.
#include <algorithm>
#include <set>

#include "code/declarations.h"
#include "code/routine.h"
#include "machine/card.h"
#include "memory/addresses.h"

namespace sim {
namespace {

constexpr size_t kWidestAccess = 16;

// Those that the kernel, or any function that it could call, mentions.
std::vector<const Variable*> shared_variables_of(const Function& entry) {
  std::vector<const Variable*> found;
  std::set<const void*> seen = {&entry};
  std::vector<const Term*> terms;
  const auto look_into = [&](const Function& function) {
    for (auto each = function.statements.rbegin(); each != function.statements.rend(); ++each) {
      for (const Term& operand : each->operands) terms.push_back(&operand);
    }
  };
  for (look_into(entry); !terms.empty();) {
    const Term& term = *terms.back();
    terms.pop_back();
    for (const Term& part : term.parts) terms.push_back(&part);
    if (term.function && seen.insert(term.function).second) look_into(*term.function);
    if (!term.variable || !seen.insert(term.variable).second) continue;
    if (term.variable->space == Space::kShared) found.push_back(term.variable);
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
  std::vector<const Variable*> fixed, dynamic;
  for (const Variable* variable : shared_variables_of(code.entry)) {
    (variable->is_extern ? dynamic : fixed).push_back(variable);
  }
  size_t end = kSharedBytesOfDriver;
  const auto add = [&](SharedArray array, size_t arrays_after) {
    const size_t offset = place(end, array.alignment);
    array.begin = (arrays_after % kSharedTags << kSharedTagShift) + offset;
    end = offset + array.bytes;
    if (end > 2 * kMaxSharedBytes) throw ReadError{kernel.name + " has too much shared memory"};
    code.shared_arrays.push_back(array);
    return array.begin;
  };

  // The last has tag 0. Make it the likeliest operand of a wgmma: not everyone masks a descriptor.
  std::stable_sort(fixed.begin(), fixed.end(), [](auto a, auto b) { return a->bytes < b->bytes; });
  size_t arrays_left = fixed.size() + !dynamic.empty();
  for (const Variable* variable : fixed) {
    code.addresses[variable] =
        add({array_declared_as(*variable), sure_alignment(*variable, fixed)}, --arrays_left);
    kernel.static_shared_bytes += variable->bytes;
  }
  SharedArray all_dynamic = {{"dynamic shared memory"}, kWidestAccess};
  if (!dynamic.empty()) all_dynamic = {array_declared_as(*dynamic[0]), kWidestAccess};
  for (const Variable* variable : dynamic) {
    all_dynamic.alignment = std::max(all_dynamic.alignment, variable->alignment);
  }
  const uint64_t begin = add(all_dynamic, dynamic.empty() ? kSharedTags - 1 : 0);
  for (const Variable* variable : dynamic) code.addresses[variable] = begin;
}

}  // namespace sim
