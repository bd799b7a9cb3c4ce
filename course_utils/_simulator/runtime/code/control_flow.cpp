#include <algorithm>
#include <set>

#include "code/analysis.h"
#include "code/linker.h"

namespace sim {
namespace {

// Depth first from block 0. Returns the blocks in the order that it finishes them.
template <class OnBackEdge>
std::vector<uint32_t> search(const std::vector<std::vector<uint32_t>>& edges,
                             OnBackEdge on_back_edge) {
  enum Mark { kUnseen, kOpen, kFinished };
  std::vector<Mark> marks(edges.size());
  std::vector<uint32_t> finished;
  std::vector<std::pair<uint32_t, size_t>> stack = {{0, 0}};
  marks[0] = kOpen;
  while (!stack.empty()) {
    const auto [block, edge] = stack.back();
    if (stack.back().second++ == edges[block].size()) {
      marks[block] = kFinished;
      finished.push_back(block);
      stack.pop_back();
    } else if (const uint32_t next = edges[block][edge]; marks[next] == kOpen) {
      on_back_edge(block, edge);
    } else if (marks[next] == kUnseen) {
      marks[next] = kOpen;
      stack.push_back({next, 0});
    }
  }
  return finished;
}

std::vector<std::vector<uint32_t>> successors_of(const std::vector<BasicBlock>& blocks) {
  std::vector<std::vector<uint32_t>> edges;
  for (const BasicBlock& block : blocks) edges.push_back(block.successors);
  return edges;
}

// A latch is a new, empty block through which all of a loop's back edges go. Returns each header's.
std::map<uint32_t, uint32_t> add_latches(std::vector<BasicBlock>& blocks) {
  std::map<uint32_t, uint32_t> latches;
  search(successors_of(blocks), [&](uint32_t block, size_t edge) {
    const uint32_t header = blocks[block].successors[edge], end = blocks[block].end;
    if (latches.try_emplace(header, blocks.size()).second) blocks.push_back({end, end, {header}});
    blocks[block].successors[edge] = latches[header];
  });
  return latches;
}

}  // namespace

// A block's successors are its branch's targets, and then the block that it falls into.
std::vector<BasicBlock> basic_blocks(const std::vector<Instruction>& code) {
  std::map<uint32_t, uint32_t> numbers = {{0, 0}};  // by first instruction
  for (uint32_t place = 0; place < code.size(); place++) {
    for (const uint32_t target : code[place].targets) numbers[target];
    const bool ends_block = code[place].role == Role::kBranch || code[place].role == Role::kReturn;
    if (ends_block && place + 1 < code.size()) numbers[place + 1];
  }
  std::vector<BasicBlock> blocks;
  for (auto& [begin, number] : numbers) {
    number = blocks.size();
    if (number > 0) blocks.back().end = begin;
    blocks.push_back({begin, uint32_t(code.size())});
  }
  for (BasicBlock& block : blocks) {
    const Instruction& last = code[block.end - 1];
    for (const uint32_t target : last.targets) block.successors.push_back(numbers[target]);
    if (may_fall_through(last)) block.successors.push_back(numbers[block.end]);
  }
  return blocks;
}

std::vector<std::vector<uint32_t>> predecessors_of(const std::vector<BasicBlock>& blocks) {
  std::vector<std::vector<uint32_t>> predecessors(blocks.size());
  for (uint32_t block = 0; block < blocks.size(); block++) {
    for (const uint32_t next : blocks[block].successors) predecessors[next].push_back(block);
  }
  return predecessors;
}

std::vector<uint32_t> loop_body(const std::vector<std::vector<uint32_t>>& predecessors,
                                uint32_t header, uint32_t latch) {
  std::set<uint32_t> body = {header};
  for (std::vector<uint32_t> open = {latch}; !open.empty();) {
    const uint32_t block = open.back();
    open.pop_back();
    if (!body.insert(block).second) continue;
    open.insert(open.end(), predecessors[block].begin(), predecessors[block].end());
  }
  return {body.begin(), body.end()};
}

void order_blocks(std::vector<Instruction>& code) {
  std::vector<BasicBlock> blocks = basic_blocks(code);
  const std::map<uint32_t, uint32_t> latches = add_latches(blocks);
  const auto predecessors = predecessors_of(blocks);
  auto comes_before = successors_of(blocks);
  for (const auto& [header, latch] : latches) {
    const std::vector<uint32_t> body = loop_body(predecessors, header, latch);
    comes_before[latch].clear();
    for (const uint32_t block : body) {
      for (const uint32_t next : blocks[block].successors) {
        if (!std::binary_search(body.begin(), body.end(), next))
          comes_before[latch].push_back(next);
      }
    }
  }
  std::vector<uint32_t> order = search(comes_before, [](uint32_t, size_t) {});
  std::reverse(order.begin(), order.end());

  std::vector<Instruction> ordered;
  std::vector<uint32_t> starts(blocks.size());
  for (size_t place = 0; place < order.size(); place++) {
    const BasicBlock& block = blocks[order[place]];
    starts[order[place]] = ordered.size();
    ordered.insert(ordered.end(), code.begin() + block.begin, code.begin() + block.end);
    const size_t targets = block.begin == block.end ? 0 : ordered.back().targets.size();
    if (targets) std::copy_n(block.successors.begin(), targets, ordered.back().targets.begin());
    const bool is_next = place + 1 < order.size() && targets < block.successors.size() &&
                         order[place + 1] == block.successors.back();
    if (targets < block.successors.size() && !is_next) {
      ordered.push_back(branch_to(block.successors.back(), code[block.end - 1].location));
    }
  }
  for (Instruction& in : ordered) {
    for (uint32_t& target : in.targets) target = starts[target];
  }
  code = std::move(ordered);
}

}  // namespace sim
