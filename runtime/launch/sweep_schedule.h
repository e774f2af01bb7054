// Which launches get their red zones swept.
#ifndef GPUGUARD_RUNTIME_LAUNCH_SWEEP_SCHEDULE_H_
#define GPUGUARD_RUNTIME_LAUNCH_SWEEP_SCHEDULE_H_

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace gpuguard {

// A near overflow follows from shapes, so the first launches of a signature tell most. Launches 1,
// 2, 4, 8 and so on are due, and from the 1,024th every 1,024th. A budget of time bounds the cost
// when every launch has a new signature; a launch that it turns down stays due.
//
// A family of launches that keeps showing new signatures, as with a random seed or a step counter,
// is restless. Those have a budget apart, so that they never keep a new shape from its sweep.
//
// One for each thread.
class SweepSchedule {
 public:
  using Clock = std::chrono::steady_clock;

  // If a sweep takes the device 5 us, which is an estimate, each budget costs half a percent.
  static constexpr Clock::duration kTimePerSweep = std::chrono::milliseconds(1);
  static constexpr uint32_t kMostSaved = 4096;
  static constexpr uint32_t kMostCalmSignatures = 32;

  // Counts a launch. `family` is asked only if the signature is new, and `now` only when a budget
  // has run out.
  bool IsDue(uint64_t signature, absl::FunctionRef<uint64_t()> family,
             absl::FunctionRef<Clock::time_point()> now) {
    const uint32_t number = launches_.Get(signature) + 1;
    const bool due = std::has_single_bit(number) || number % 1024 == 0;
    if (number == 1) {
      if (!SpendOnNewSignature(family(), now)) return false;
    } else if (due && !calm_.Spend(now)) {
      return false;
    }
    launches_.Set(signature, number);
    return due;
  }

 private:
  // Counts by hash. One that another has pushed out is 0 again.
  template <size_t kSlots>
  class Counts {
   public:
    uint32_t Get(uint64_t hash) const {
      const Slot& slot = slots_[hash % kSlots];
      return slot.tag == hash >> 32 ? slot.count : 0;
    }
    void Set(uint64_t hash, uint32_t count) {
      slots_[hash % kSlots] = {static_cast<uint32_t>(hash >> 32), count};
    }

   private:
    struct Slot {
      uint32_t tag = 0;
      uint32_t count = 0;
    };
    std::array<Slot, kSlots> slots_{};
  };

  class Budget {
   public:
    bool Spend(absl::FunctionRef<Clock::time_point()> now) {
      if (saved_ == 0) {
        const Clock::time_point time = now();
        const auto earned =
            refilled_ == Clock::time_point() ? 1 : (time - refilled_) / kTimePerSweep;
        if (earned == 0) return false;
        saved_ = std::min<uint64_t>(earned, kMostSaved);
        refilled_ = time;
      }
      --saved_;
      return true;
    }

   private:
    uint32_t saved_ = kMostSaved;
    Clock::time_point refilled_;
  };

  bool SpendOnNewSignature(uint64_t family, absl::FunctionRef<Clock::time_point()> now) {
    const uint32_t earlier = signatures_.Get(family);
    if (earlier == kMostCalmSignatures) return restless_.Spend(now);
    if (!calm_.Spend(now)) return false;
    signatures_.Set(family, earlier + 1);
    return true;
  }

  Counts<size_t{1} << 15> launches_;    // By signature.
  Counts<size_t{1} << 12> signatures_;  // By family.
  Budget calm_, restless_;
};

}  // namespace gpuguard

#endif  // GPUGUARD_RUNTIME_LAUNCH_SWEEP_SCHEDULE_H_
