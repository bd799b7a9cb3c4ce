// bar.sync with a number and a count: a barrier for some of a block's warps.
#include <sim/hopper.h>

#include <algorithm>

#include "counters.h"
#include "fault.h"
#include "threads.h"

namespace sim {
namespace {

constexpr int kTeams = 16;  // of which 0 is __syncthreads()'s

struct Team {
  const Thread* first_waiting = nullptr;
  int threads;
  unsigned lanes[kMaxThreads / 32] = {};  // of each warp, those that wait
  std::vector<Warp*> warps;               // those that wait whole
  std::vector<Warp*> last_warps;          // those of its last meeting
  Time last_meeting;
};

std::vector<Team> teams;  // of the cluster, made on first use

// The hardware counts whichever warps come first.
void check_last_meeting_is_over(const Team& team, int number) {
  const auto has_left = [&](const Warp* warp) {
    return comes_after(*current, *warp, team.last_meeting);
  };
  const std::vector<Warp*>& last = team.last_warps;
  if (last.empty() || std::any_of(last.begin(), last.end(), has_left)) return;
  fault("team count", text("%s comes to team %d, which has met with %zu other threads, and nothing "
                           "says that it comes after that meeting",
                           who().c_str(), number, 32 * last.size()));
}

void end_meeting(Team& team) {
  count_barrier(team.first_waiting->waiting_at);
  const Time time = now;
  synchronise(team.warps);
  for (Warp* warp : team.warps) {
    for (int lane = 0; lane < warp->width; lane++) {
      if (warp->live >> lane & 1) warp->lanes[lane].state = State::kReady;
    }
    team.lanes[warp - current->block->warps.data()] = 0;
  }
  team.first_waiting = nullptr;
  team.last_warps = std::move(team.warps);
  team.last_meeting = time;
  team.warps.clear();
  pass_turn_of_warp();  // so that the first warp leads again
}

}  // namespace

void sync_team(int number, int threads) {
  Block& block = *current->block;
  if (number < 1 || number >= kTeams || threads < 32 || threads % 32 ||
      size_t(threads) > 32 * block.warps.size()) {
    fault("team count", text("%s asks for team %d with %d threads, in a block of %u", who().c_str(),
                             number, threads, cluster.threads_per_block));
  }
  meet_whole_warp(CALLER);  // after which no more of its lanes can exit
  teams.resize(cluster.blocks.size() * kTeams);
  Team& team = teams[block.rank * kTeams + number];
  if (!team.first_waiting) {
    team.first_waiting = current;
    team.threads = threads;
  } else if (team.threads != threads) {
    fault("team count",
          text("%s waits for %d threads in team %d, and %s for %d",
               who(team.first_waiting->number).c_str(), team.threads, number,
               thread_name(current->number).c_str(), threads),
          {team.first_waiting->waiting_at, "one"}, {CALLER, "other"});
  }
  Warp& warp = *current->warp;
  unsigned& lanes = team.lanes[&warp - block.warps.data()];
  if (!lanes) check_last_meeting_is_over(team, number);
  lanes |= 1u << current->lane;
  if (lanes == warp.live) team.warps.push_back(&warp);
  current->state = State::kAtTeam;
  if (32 * team.warps.size() == size_t(threads)) end_meeting(team);
  if (wait_in(current->state)) return;

  int come = 0;
  for (unsigned waiting : team.lanes) come += __builtin_popcount(waiting);
  report_stuck("endless team",
               text("%s waits for ever in team %d, where %d of %d threads have come", who().c_str(),
                    number, come, threads));
}

void forget_teams() { teams.clear(); }

}  // namespace sim
