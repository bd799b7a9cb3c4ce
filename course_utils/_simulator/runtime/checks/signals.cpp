#include "checks/signals.h"

#include <string.h>

#include <unordered_map>

#include "checks/counters.h"
#include "checks/history.h"
#include "machine/absent_blocks.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

struct Signal {
  Clock to_all;
  std::map<std::pair<Scope, unsigned>, Clock> to_some;  // by the audience's first thread
};

using Signals = std::unordered_map<const void*, Signal>;

LaunchState<Signals> global_signals;
ClusterState<Signals> shared_signals;
LaunchState<std::optional<unsigned>> first_signalling_warp;

// What a block has done with signals, fenced or not. It only chooses the words of a report.
struct Traffic {
  Time last_sent = 0;
  bool has_received = false;
};

LaunchState<std::vector<Traffic>> traffic;

Traffic& traffic_of(unsigned block) {
  if (block >= traffic->size()) traffic->resize(block + 1);
  return (*traffic)[block];
}

Signals& signals_of(const Site& site) {
  return site.space == Space::kShared ? *shared_signals : *global_signals;
}

std::pair<Scope, unsigned> audience(Scope scope, const Block& block) {
  const bool is_block = scope == Scope::kBlock || grid.is_cooperative;
  return {scope, is_block ? block.first_thread : cluster.first_thread};
}

}  // namespace

unsigned first_audible_warp() { return first_signalling_warp->value_or(cluster.first_thread / 32); }

void withdraw_signals(const Site& site, Thread thread, size_t offset) {
  if (!signals_of(site).empty()) signals_of(site).erase(bytes_of_array(site, thread) + offset);
}

void send_signal(const Site& site, Thread thread, size_t offset, const char* value, size_t bytes) {
  char* at = bytes_of_array(site, thread) + offset;
  grid.signals_sent += memcmp(at, value, bytes) != 0;
  memcpy(at, value, bytes);
  if (sample) note_own_signal(site, thread, offset);
  if (!site.is_floating) traffic_of(thread.warp->block->number).last_sent = now;
  if (!thread.warp->block->has_learned) return;
  const View::Fence* fences = view_of(thread).fences;
  for (int scope = int(site.scope); scope >= 0; scope--) {
    const bool is_as_wider = scope < int(site.scope) &&
                             fences[scope].time == fences[scope + 1].time &&
                             fences[scope].known == fences[scope + 1].known;
    const Clock clock =
        is_as_wider ? nullptr : fenced_off(*thread.warp, thread.bit(), Scope(scope));
    if (!clock) continue;
    Signal& signal = signals_of(site)[at];
    const bool is_to_all = Scope(scope) == Scope::kDevice;
    Clock& sent =
        is_to_all ? signal.to_all : signal.to_some[audience(Scope(scope), *thread.warp->block)];
    sent = joined(sent, clock);
    if (is_to_all) *first_signalling_warp = first_audible_warp();
  }
}

void receive_signal(const Site& site, const Step& step, Lanes lanes, size_t offset) {
  Warp& warp = *step.warp;
  if (site.in->wait) lanes = note_poll(site, step, lanes, offset);
  if (!lanes) return;
  traffic_of(warp.block->number).has_received |= !site.is_floating;
  const char* at = bytes_of_array(site, {&warp, first_lane(lanes)}) + offset;
  const Signals& signals = signals_of(site);
  const auto found = signals.empty() ? signals.end() : signals.find(at);
  if (found == signals.end()) return;
  const Signal& signal = found->second;
  acquire(warp, lanes, signal.to_all);
  for (const Scope scope : {Scope::kBlock, Scope::kCluster}) {
    const auto sent = signal.to_some.find(audience(scope, *warp.block));
    if (sent != signal.to_some.end()) acquire(warp, lanes, sent->second);
  }
}

Clock signal_to_all(const void* at) {
  const auto found = global_signals->find(at);
  return found == global_signals->end() ? nullptr : found->second.to_all;
}

bool may_have_signalled(unsigned writer, Time since, unsigned reader) {
  return traffic_of(grid.block_of(writer)).last_sent >= since &&
         traffic_of(grid.block_of(reader)).has_received;
}

}  // namespace sim
