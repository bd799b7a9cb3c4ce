// Cells are compiled with sanitizer instrumentation but linked against these functions, not the
// sanitizers' runtimes. So every load and store arrives here before it happens.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counters.h"
#include "fault.h"
#include "memory.h"
#include "threads.h"

namespace {

using sim::Operation;

void touch(const volatile void* at, size_t bytes, Operation operation, uintptr_t code) {
  if (bytes > 0) sim::check({reinterpret_cast<uintptr_t>(at), bytes, operation, code}, false);
}

void* move(void* to, const void* from, size_t bytes, uintptr_t code) {
  touch(from, bytes, Operation::kRead, code);
  touch(to, bytes, Operation::kWrite, code);
  return memmove(to, from, bytes);
}

void* fill(void* to, int byte, size_t bytes, uintptr_t code) {
  touch(to, bytes, Operation::kWrite, code);
  return memset(to, byte, bytes);
}

// The layouts that the undefined-behaviour sanitizer passes.
struct TypeDescription {
  uint16_t kind, signed_and_width;
  char name[1];
};

struct BoundsSite {
  const char* file;
  uint32_t line, column;
  const TypeDescription* array;
  const TypeDescription* index;
};

long long signed_index(const TypeDescription& type, uintptr_t bits) {
  const int width = 1 << (type.signed_and_width >> 1), spare = width < 64 ? 64 - width : 0;
  return type.signed_and_width & 1 ? int64_t(bits << spare) >> spare : bits;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

#define ACCESS_HOOKS(prefix, n, load, store)                                                   \
  void __tsan_##prefix##read##n(uintptr_t at) {                                                \
    if (n == 1 && at - uintptr_t(sim::sim_loop_marks) < sim::kLoopMarks) {                     \
      return sim::pass_loop_mark(at - uintptr_t(sim::sim_loop_marks));                         \
    }                                                                                          \
    sim::check({at, n, Operation::load, CALLER}, true);                                        \
  }                                                                                            \
  void __tsan_##prefix##write##n(uintptr_t at) {                                               \
    sim::check({at, n, Operation::store, CALLER}, true);                                       \
  }                                                                                            \
  void __tsan_unaligned_##prefix##read##n(void* at) { touch(at, n, Operation::load, CALLER); } \
  void __tsan_unaligned_##prefix##write##n(void* at) { touch(at, n, Operation::store, CALLER); }

#define HOOKS_OF_WIDTH(n)          \
  ACCESS_HOOKS(, n, kRead, kWrite) \
  ACCESS_HOOKS(volatile_, n, kVolatileRead, kVolatileWrite)

HOOKS_OF_WIDTH(1)
HOOKS_OF_WIDTH(2)
HOOKS_OF_WIDTH(4)
HOOKS_OF_WIDTH(8)
HOOKS_OF_WIDTH(16)

void __tsan_read_range(void* at, size_t bytes) { touch(at, bytes, Operation::kRead, CALLER); }
void __tsan_write_range(void* at, size_t bytes) { touch(at, bytes, Operation::kWrite, CALLER); }
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}

void* __tsan_memmove(void* to, const void* from, size_t n) { return move(to, from, n, CALLER); }
void* __tsan_memcpy(void* to, const void* from, size_t n) { return move(to, from, n, CALLER); }
void* __tsan_memset(void* to, int byte, size_t bytes) { return fill(to, byte, bytes, CALLER); }

// The linker's --wrap sends a cell's calls of these library functions here.
void* __wrap_memcpy(void* to, const void* from, size_t n) { return move(to, from, n, CALLER); }
void* __wrap_memmove(void* to, const void* from, size_t n) { return move(to, from, n, CALLER); }
void* __wrap_memset(void* to, int byte, size_t bytes) { return fill(to, byte, bytes, CALLER); }

void __wrap___assert_fail(const char* condition, const char* file, unsigned line, const char*) {
  if (sim::current) sim::fault("assert", sim::who() + " fails the assertion `" + condition + "`");
  fprintf(stderr, "%s:%u: assertion `%s` failed\n", file, line, condition);
  abort();
}

// Host code may index past a declared bound on purpose, as Python's own headers do. The array's
// name is not passed, so faults.py reads it from the source, at the place between the braces.
void __ubsan_handle_out_of_bounds(const BoundsSite* site, uintptr_t index) {
  if (!sim::current) return;
  const char* bound = strchr(site->array->name, '[');
  sim::fault("overrun", sim::text("%s uses {%s:%u:%u}[%lld], but it has %lld elements",
                                  sim::who().c_str(), site->file, site->line, site->column,
                                  signed_index(*site->index, index), bound ? atoll(bound + 1) : 0));
}

// A local array that is reached through a pointer. Those in shared memory have a better check.
void __ubsan_handle_type_mismatch_v1(void*, uintptr_t address) {
  if (!sim::current || !sim::current->fiber->owns(address)) return;
  sim::fault("overrun", sim::who() + " goes outside a local array, through a pointer");
}

void __ubsan_handle_divrem_overflow(void*, uintptr_t, uintptr_t) {
  if (sim::current) sim::fault("division by zero", sim::who() + " divides an integer by zero");
}

// PyTorch's headers count references with atomics, which the instrumentation also redirects.
#define UPDATE_HOOK(bits, name, builtin)                                                  \
  uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value) { \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                          \
  }

#define ATOMIC_HOOKS(bits, T)                                                           \
  UPDATE_HOOK(bits, store, __atomic_exchange_n)                                         \
  UPDATE_HOOK(bits, exchange, __atomic_exchange_n)                                      \
  UPDATE_HOOK(bits, fetch_add, __atomic_fetch_add)                                      \
  UPDATE_HOOK(bits, fetch_sub, __atomic_fetch_sub)                                      \
  UPDATE_HOOK(bits, fetch_and, __atomic_fetch_and)                                      \
  UPDATE_HOOK(bits, fetch_or, __atomic_fetch_or)                                        \
  UPDATE_HOOK(bits, fetch_xor, __atomic_fetch_xor)                                      \
  T __tsan_atomic##bits##_load(T* at) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); } \
  T __tsan_atomic##bits##_compare_exchange_val(T* at, T expected, T value) {            \
    return __sync_val_compare_and_swap(at, expected, value);                            \
  }                                                                                     \
  int __tsan_atomic##bits##_compare_exchange_strong(T* at, T* expected, T value) {      \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST,    \
                                       __ATOMIC_SEQ_CST);                               \
  }                                                                                     \
  int __tsan_atomic##bits##_compare_exchange_weak(T* at, T* expected, T value) {        \
    return __tsan_atomic##bits##_compare_exchange_strong(at, expected, value);          \
  }

ATOMIC_HOOKS(8, uint8_t)
ATOMIC_HOOKS(16, uint16_t)
ATOMIC_HOOKS(32, uint32_t)
ATOMIC_HOOKS(64, uint64_t)

void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}
}
#pragma GCC visibility pop
