// How order passes through memory: a strong write carries what its thread has fenced off, and a
// strong read of that address takes it in, along with what earlier atomic updates there carried.
#pragma once

#include "memory/site.h"

namespace sim {

// Also writes the bytes, and wakes those that poll if they have changed.
void send_signal(const Site& site, Thread thread, size_t offset, const char* value, size_t bytes);
void withdraw_signals(const Site& site, Thread thread, size_t offset);  // as a store does
void receive_signal(const Site& site, const Step& step, Lanes lanes, size_t offset);
Clock signal_to_all(const void* at);

// Whether the writer's block has signalled since then, and the reader's has looked at a signal.
bool may_have_signalled(unsigned writer, Time since, unsigned reader);

}  // namespace sim
