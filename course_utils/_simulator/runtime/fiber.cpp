// makecontext sets a stack up, but does not do the switching: swapcontext makes a system call each
// time, and is forty times slower.
#include "fiber.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <vector>

#include "memory.h"

namespace sim {

Context scheduler;

namespace {

Fiber* newborn;
ucontext_t creator;

}  // namespace

#ifdef __x86_64__
// A long jump leaves the processor mispredicting every return that follows. This one ends in a
// return of its own, and the next lane is usually at the same place in the code.
asm(R"(
  .pushsection .text
  .macro save_registers
    mov (%rsp), %rax
    .set slot, 0
    .irp name, rax, rsp, rbp, rbx, r12, r13, r14, r15
      mov %\name, slot(%rdi)
      .set slot, slot + 8
    .endr
  .endm
sim_save:
  save_registers
  xor %eax, %eax
  ret
sim_switch:
  save_registers
  .set slot, 0
  .irp name, rax, rsp, rbp, rbx, r12, r13, r14, r15
    mov slot(%rsi), %\name
    .set slot, slot + 8
  .endr
  mov %rax, (%rsp)
  mov $1, %eax
  ret
  .popsection
)");
extern "C" __attribute__((returns_twice, visibility("hidden"))) int sim_save(Context&);
extern "C" __attribute__((visibility("hidden"))) void sim_switch(Context& from, Context& to);

#define SAVE(context) sim_save(context)
void switch_context(Context& from, Context& to) { sim_switch(from, to); }
#else
#define SAVE(context) _setjmp((context).registers)
void switch_context(Context& from, Context& to) {
  if (!SAVE(from)) _longjmp(to.registers, 1);
}
#endif

Fiber& Fiber::numbered(size_t number, void (*body)()) {
  static std::vector<Fiber*> fibers;
  while (fibers.size() <= number) fibers.push_back(new Fiber(fibers.size(), body));
  return *fibers[number];
}

Fiber::Fiber(size_t number, void (*body)()) : body_(body) {
  stack_ = reserve(kStackBytes);
  mprotect(reinterpret_cast<void*>(stack_), getpagesize(), PROT_NONE);

  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = reinterpret_cast<void*>(stack_);
  // Staggered, or the tops of all stacks would compete for the same few cache sets.
  context.uc_stack.ss_size = kStackBytes - number % 128 * 320;
  context.uc_link = nullptr;
  makecontext(&context, enter, 0);
  newborn = this;
  swapcontext(&creator, &context);
}

void Fiber::enter() {
  Fiber* volatile self = newborn;
  if (SAVE(self->top)) self->body_();
  setcontext(&creator);
}

}  // namespace sim
