#include "runtime/launch/red_zones.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "kernels/embedded.h"
#include "runtime/launch/describe.h"
#include "runtime/launch/findings.h"
#include "runtime/launch/reproducers.h"
#include "runtime/launch/signatures.h"
#include "runtime/launch/sweep_schedule.h"
#include "runtime/memory/registry.h"
#include "runtime/process/per_thread.h"

namespace gpuguard {
namespace {

uint64_t LongestZone() { return std::clamp<uint64_t>(options().red_zone_bytes, 1024, kPageBytes); }

uint64_t Distance(const Region& region, uint64_t address) {
  return address < region.bytes.begin ? region.bytes.begin - address : address - region.bytes.end;
}

class RedZones : public ContextDetector {
 public:
  static std::unique_ptr<RedZones> Make(Context& context) {
    auto made = std::make_unique<RedZones>(context);
    return made->fill != nullptr && made->verify != nullptr && made->memory != nullptr
               ? std::move(made)
               : nullptr;
  }

  explicit RedZones(Context& context)
      : fill(context.OwnKernel(ptx_red_zones, "gpuguard_fill_red_zones")),
        verify(context.OwnKernel(ptx_red_zones, "gpuguard_verify_red_zones")),
        memory(fill != nullptr && verify != nullptr ? HostMemory::Make(sizeof(DamageLog))
                                                    : nullptr),
        context_(context) {}

  bool HasNews() const override { return ReadShared(log().dirty) != 0 || collecting_; }

  void Collect(bool /*last*/) override {
    // Until the damage has been matched with its launch, that launch must stay in the log.
    collecting_ = true;
    const absl::Cleanup done = [&] { collecting_ = false; };
    __atomic_store_n(&log().dirty, 0, __ATOMIC_SEQ_CST);
    std::vector<std::pair<Sequence, uint64_t>> damage;
    for (DamageLog::Slot& slot : log().slots) {
      const Sequence sequence = ReadShared(slot.sequence);
      if (sequence != std::exchange(taken_[&slot - log().slots], sequence)) {
        damage.emplace_back(sequence, ReadShared(slot.address));
      }
    }
    std::ranges::sort(damage);
    for (size_t i = 0; i < damage.size(); ++i) {
      if (i == 0 || damage[i].first != damage[i - 1].first) ReportDamage(damage[i]);
    }
  }

  CUfunction fill, verify;
  const std::unique_ptr<HostMemory> memory;
  std::atomic<uint32_t> next_slot = 0;

 private:
  DamageLog& log() const { return *memory->as<DamageLog>(); }

  void ReportDamage(std::pair<Sequence, uint64_t> damage) {
    const auto [sequence, address] = damage;
    const std::optional<Operation> launch =
        context_.FindOperation([&](const Operation& each) { return each.sequence == sequence; });
    if (!launch) return Notice("a red zone was damaged by a launch that is no longer in the log");
    if (context_.IsExplained(sequence, Detector::kIndex)) return;
    context_.MarkExplained(sequence, sequence, Detector::kRedZone);
    if (!CountFailures({FindingKind::kOutOfBounds, launch->kernel->symbol()})) return;

    // Slack between two arguments may have been reached from either. The nearer is the likelier.
    std::vector<Argument> beside;
    for (const Argument& argument : launch->Arguments()) {
      if (!argument.region->bytes.Contains(address) &&
          Distance(*argument.region, address) <= LongestZone() &&
          !argument.region->IsDead(sequence) &&
          !std::ranges::contains(beside, argument.region, &Argument::region)) {
        beside.push_back(argument);
      }
    }
    std::ranges::sort(beside, {}, [&](auto& each) { return Distance(*each.region, address); });
    Finding finding =
        FindingIn(*launch, context_.place.device, FindingKind::kOutOfBounds, Detector::kRedZone);
    finding.space = MemorySpace::kGlobal;
    finding.access = AccessKind::kWrite;
    finding.address = address;
    if (!beside.empty())
      DescribeTarget(*launch, *beside[0].region, address, finding, beside.data());
    if (beside.size() > 1 && Distance(*beside[0].region, address) > 16) {
      for (const Argument& each : beside) {
        DescribeTarget(*launch, *each.region, address, finding.candidates.emplace_back(), &each);
      }
    }
    AddValueHint(context_, *launch, finding);
    ReportIn(context_, *launch, std::move(finding));
  }

  Context& context_;
  std::atomic<bool> collecting_ = false;
  std::array<Sequence, DamageLog::kSlots> taken_{};  // What each slot held when it was last read.
};

}  // namespace

void PrepareRedZones(Context& context) {
  if (options().redzone) context.Get<RedZones>();
}

bool IsDueForSweep(const Operation& launch) {
  const std::optional<uint64_t> signature = SweepSignatureOf(launch);
  if (!signature) return false;
  return strict() || PerThread<SweepSchedule>().IsDue(
                         *signature, [&] { return FamilyOf(launch); }, SweepSchedule::Clock::now);
}

RedZoneSweep::RedZoneSweep(Context& context, const Operation& launch)
    : context_(context), stream_(launch.stream) {
  RedZones* detector = context.Get<RedZones>();
  if (detector == nullptr) return;
  for (uint32_t offset = 0; offset + 8 <= launch.parameters.size(); offset += 8) {
    const RegionPtr region = registry().Find(launch.WordAt(offset));
    if (region != nullptr && !region->IsDead()) AddZones(region);
  }
  sweep_.sequence = launch.sequence;
  sweep_.damage = detector->memory->device();
  sweep_.first_slot = detector->next_slot.fetch_add(zones_);
  if (zones_ > 0 && Run(detector->fill) != CUDA_SUCCESS) zones_ = 0;
}

void RedZoneSweep::AddZones(const RegionPtr& region) {
  const Range bytes = region->bytes;
  if (!Add(region, {bytes.end, std::min(region->held.end, bytes.end + LongestZone())})) return;
  // In a pool or a chunk, the slack in front is the previous block's.
  const RegionPtr before =
      region->held.begin < bytes.begin ? region : registry().Find(bytes.begin - 1);
  if (before == nullptr || before->kind != region->kind) return;
  const uint64_t slack_begin = before == region ? region->held.begin : before->bytes.end;
  if (before == region || before->held.end == bytes.begin) {
    Add(before, {std::max(slack_begin, bytes.begin - LongestZone()), bytes.begin});
  }
}

// False if the owner's slack is not this launch's to write.
bool RedZoneSweep::Add(const RegionPtr& owner, Range zone) {
  // Parameters can hold stale pointers, to memory that another stream is about to use.
  const bool ours = owner->kind == RegionKind::kBlock
                        ? owner->stream == stream_ && !owner->shared && !owner->graph_pool &&
                              stream_ != CU_STREAM_PER_THREAD
                        : owner->kind == RegionKind::kDevice && !owner->has_blocks;
  if (!ours || owner->context != context_.place.context) return false;
  if (zone.size() == 0 || zones_ == Sweep::kMostZones ||
      std::count(sweep_.begin, sweep_.begin + zones_, zone.begin) > 0) {
    return true;
  }
  if (!pins_[zones_].emplace(owner).alive()) return false;
  sweep_.begin[zones_] = zone.begin;
  sweep_.bytes[zones_++] = zone.size();
  return true;
}

bool RedZoneSweep::Verify() {
  return zones_ > 0 && Run(context_.Get<RedZones>()->verify) == CUDA_SUCCESS;
}

Trigger RedZoneSweep::trigger() const {
  return {.words = sweep_.damage + offsetof(DamageLog, slots) + offsetof(DamageLog::Slot, sequence),
          .stride = sizeof(DamageLog::Slot),
          .capacity = DamageLog::kSlots,
          .count = zones_,
          .written = uint64_t{sweep_.first_slot} + zones_,
          .wanted = sweep_.sequence};
}

CUresult RedZoneSweep::Run(CUfunction kernel) {
  void* parameters[] = {&sweep_};
  return cu.LaunchKernel(kernel, zones_, 1, 1, kSweepThreads, 1, 1, 0, stream_, parameters,
                         nullptr);
}

}  // namespace gpuguard
