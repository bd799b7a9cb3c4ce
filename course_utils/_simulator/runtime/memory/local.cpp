// Local memory: a thread's own arrays, and the parameters of its calls.
#include "machine/numbering.h"
#include "memory/access.h"
#include "memory/addresses.h"
#include "report/fault.h"

namespace sim {
namespace {

[[noreturn]] void report_local(Thread thread, Operation operation, const char* kind,
                               const std::string& what) {
  fault(kind, who(thread) + " " + verb(operation) + " " + what);
}

}  // namespace

char* local_bytes(Thread thread, Operation operation, uint64_t generic, size_t bytes) {
  const LocalAddress address = LocalAddress::of(generic);
  std::deque<Frame>& frames = thread.warp->frames;
  Frame* frame =
      is_local(generic) && address.frame < frames.size() ? &frames[address.frame] : nullptr;
  if (!frame || !(frame->lanes & thread.bit()) ||
      address.array >= frame->routine->local_arrays.size()) {
    report_local(thread, operation, "local overrun",
                 "local memory that is not its own, or is gone");
  }
  const LocalArray array = frame->routine->local_arrays[address.array];
  if (address.offset < 0 || address.offset + bytes > array.bytes) {
    const int stray =
        address.offset < 0 ? address.offset : std::max<int>(address.offset, array.bytes);
    report_local(thread, operation, "local overrun",
                 text("byte %d of a local array that has %zu", stray, array.bytes));
  }
  if ((array.offset + address.offset) & (bytes - 1)) {
    report_local(
        thread, operation, "misaligned",
        text("%zu bytes of a local array at once, at an address that is no multiple of %zu", bytes,
             bytes));
  }
  return &frame->local[thread.lane * frame->routine->local_bytes + array.offset + address.offset];
}

}  // namespace sim
