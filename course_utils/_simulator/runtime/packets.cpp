#include "packets.h"

#include <string.h>

#include "fault.h"
#include "races.h"
#include "warpgroups.h"

namespace sim {
namespace {

std::vector<History*> histories_with_packets;

unsigned owner_rank(const Site& site) {
  return site.remote_rank >= 0 ? site.remote_rank : current->block->rank;
}

unsigned half_of_packet(size_t offset) { return 1 << offset / (kPacketBytes / 2) % 2; }

void check_packet_is_free(const PacketUse& use, const Site& write, size_t first, size_t last) {
  if (use.barriers & (half_of_packet(first) | half_of_packet(last))) {
    fault("barrier overwritten", text("%s writes %s, where a barrier has been set up",
                                      who().c_str(), write.array.element_at(first).c_str()));
  }
  for (unsigned group = 0; group < kMaxWarpgroups; group++) {
    if (!use.products[group]) continue;
    check_product_has_finished(warpgroup_of(owner_rank(write), group), use.products[group], write,
                               first);
  }
}

template <class T>
bool have_same_bytes(const T& a, const T& b) {
  return !memcmp(&a, &b, sizeof a);
}

}  // namespace

PacketUse* packets_of(const Site& site) {
  std::vector<PacketUse>& packets = site.history->packets;
  const size_t per_block = site.array.bytes / kPacketBytes + 1;
  if (packets.empty()) {
    packets.resize(per_block * cluster.blocks.size());
    histories_with_packets.push_back(site.history);
  }
  return &packets[per_block * owner_rank(site)];
}

void mark_barrier(const Site& site, size_t offset) {
  packets_of(site)[offset / kPacketBytes].barriers |= half_of_packet(offset);
}

void check_packets_are_free(const Site& write, size_t offset, size_t bytes) {
  PacketUse* packets = packets_of(write);
  for (size_t first = offset, end = offset + bytes; first < end;) {
    const size_t last = std::min(first | (kPacketBytes - 1), end - 1);
    check_packet_is_free(packets[first / kPacketBytes], write, first, last);
    packets[first / kPacketBytes].cleared_for = 0;
    first = last + 1;
  }
}

// Neighbours mostly have the same past, and then one check does for all.
void write_in_bulk(const Site& site, size_t offset, size_t bytes, unsigned copy_number) {
  PacketUse* use = packets_of(site) + offset / kPacketBytes;
  Cell* cell = site.history->cells(current->block->rank, offset, bytes);
  const size_t piece = size_t(1) << site.history->piece_bits();
  PacketUse checked_use = {};
  Cell checked_cell = {};
  for (size_t packet = offset; packet < offset + bytes; packet += kPacketBytes, use++) {
    bool is_new = use->copy != checked_use.copy || use->barriers ||
                  !have_same_bytes(use->products, checked_use.products);
    checked_use = *use;
    for (size_t at = packet; at < packet + kPacketBytes; at += piece, cell++, is_new = false) {
      if (is_new || !have_same_bytes(*cell, checked_cell)) {
        checked_cell = *cell;
        check_order(site, at, piece);
      }
      *cell = {{site.number, kInFlight, current->number}};
    }
    *use = {copy_number};
  }
}

void forget_packets() {
  for (History* history : histories_with_packets) history->packets.clear();
  histories_with_packets.clear();
}

}  // namespace sim
