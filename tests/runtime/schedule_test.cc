// The launch log, the sweep schedule and the stack cache: all that decides what a launch costs.
#include <gtest/gtest.h>

#include <memory>
#include <set>
#include <vector>

#include "runtime/launch/launch_log.h"
#include "runtime/launch/sweep_schedule.h"
#include "runtime/process/native_stack.h"

namespace gpuguard {
namespace {

class LaunchLogTest : public testing::Test {
 protected:
  Sequence Add(bool proven = false) {
    Operation& operation = log_.Draft();
    operation.Begin(nullptr, nullptr);
    operation.safe = proven;
    operation.breadcrumb = !proven;
    log_.Publish(log_.finished());
    return log_.issued();
  }

  bool Holds(Sequence sequence) {
    return log_.Find([&](const Operation& each) { return each.sequence == sequence; }).has_value();
  }

  std::vector<Sequence> Running() {
    std::vector<Sequence> running;
    for (const Operation& each : log_.Running()) running.push_back(each.sequence);
    return running;
  }

  uint64_t breadcrumb_ = 0;
  LaunchLog log_{&breadcrumb_};
};

TEST_F(LaunchLogTest, EverythingSinceTheLastBreadcrumbUpToTheNextMayBeRunning) {
  breadcrumb_ = Add();
  const std::vector<Sequence> expected = {Add(/*proven=*/true), Add(/*proven=*/true), Add()};
  const Sequence later = Add();
  EXPECT_EQ(Running(), expected);
  EXPECT_EQ(log_.OldestOpen(), expected.back());
  log_.MarkFinished(later);
  EXPECT_TRUE(Running().empty());
  EXPECT_TRUE(log_.Settled());
}

TEST_F(LaunchLogTest, GrowsRatherThanDropAnUnfinishedLaunch) {
  for (int i = 0; i < 100; ++i) breadcrumb_ = Add();
  std::vector<Sequence> queued(5000);
  for (Sequence& each : queued) each = Add();
  for (size_t i = 0; i + 1 < queued.size(); i += 499) {
    breadcrumb_ = queued[i];
    EXPECT_EQ(Running(), std::vector{queued[i + 1]});
  }
}

TEST_F(LaunchLogTest, StaysSmallWhileLaunchesFinishOrAreProven) {
  const Sequence first = breadcrumb_ = Add();
  for (size_t i = 0; i < LaunchLog::kFewestEntries; ++i) Add(/*proven=*/true);
  EXPECT_FALSE(Holds(first));
}

TEST_F(LaunchLogTest, ARefusedLaunchLeavesNothing) {
  const Sequence refused = Add();
  log_.Retract();
  EXPECT_FALSE(Holds(refused));
  EXPECT_TRUE(log_.Settled());
}

class SweepScheduleTest : public testing::Test {
 protected:
  bool IsDue(uint64_t signature, uint64_t family) {
    constexpr uint64_t kSpread = 0x9e3779b97f4a7c15;
    return schedule_->IsDue(
        signature * kSpread, [&] { return family * kSpread; }, [&] { return now_; });
  }
  bool IsDue(uint64_t number) { return IsDue(number, number); }

  std::unique_ptr<SweepSchedule> schedule_ = std::make_unique<SweepSchedule>();
  SweepSchedule::Clock::time_point now_{std::chrono::hours(1)};
};

TEST_F(SweepScheduleTest, BacksOffForEachSignature) {
  std::vector<int> due;
  for (int launch = 1; launch <= 3100; ++launch) {
    if (IsDue(1)) due.push_back(launch);
  }
  EXPECT_EQ(due, (std::vector{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 3072}));
  EXPECT_TRUE(IsDue(2));
}

TEST_F(SweepScheduleTest, EverNewSignaturesCostABoundedShareOfTheTime) {
  uint64_t sweeps = 0;
  for (uint64_t launch = 1; launch <= 100'000; ++launch) {
    now_ += SweepSchedule::kTimePerSweep / 100;
    sweeps += IsDue(launch) ? 1 : 0;
  }
  EXPECT_NEAR(sweeps, SweepSchedule::kMostSaved + 1000, 50);
}

TEST_F(SweepScheduleTest, ALaunchThatWasTurnedDownStaysDue) {
  uint64_t refused = 1;
  while (IsDue(refused)) ++refused;
  for (int i = 0; i < 4; ++i) EXPECT_FALSE(IsDue(refused));
  now_ += SweepSchedule::kTimePerSweep;
  EXPECT_TRUE(IsDue(refused));
}

TEST_F(SweepScheduleTest, ARestlessFamilyIsBoundedAndKeepsNoNewShapeFromItsSweep) {
  uint64_t sweeps = 0;
  for (uint64_t launch = 1; launch <= 100'000; ++launch) {
    now_ += SweepSchedule::kTimePerSweep / 100;
    sweeps += IsDue(launch, 1) ? 1 : 0;
    if (launch % 1000 == 0) {
      EXPECT_TRUE(IsDue(launch << 20, launch)) << launch;
    }
  }
  EXPECT_NEAR(sweeps, SweepSchedule::kMostSaved + 1000, 50);
}

TEST_F(SweepScheduleTest, LaunchesThatAreTurnedDownMakeNoOtherLookNew) {
  for (int launch = 0; launch < 4; ++launch) IsDue(1);
  for (uint64_t launch = 2; launch <= 1'000'000; ++launch) IsDue(launch, 2);
  EXPECT_FALSE(IsDue(1));
}

// Its callers differ only in a return address three frames up.
[[gnu::noinline]] uint32_t Nested(int depth) {
  return depth == 0 ? CurrentNativeStack(nullptr) : Nested(depth - 1);
}

TEST(NativeStack, TellsCallSitesApartAndRecognisesThemAgain) {
  std::vector<std::vector<uint32_t>> rounds(3);
  for (std::vector<uint32_t>& names : rounds) {
    // More sites at one depth than the cache has ways.
    names = {Nested(3), Nested(3), Nested(3), Nested(3), Nested(3), Nested(3),
             Nested(3), Nested(3), Nested(3), Nested(3), Nested(3), Nested(4)};
  }
  EXPECT_EQ(rounds[0], rounds[1]);
  EXPECT_EQ(rounds[0], rounds[2]);
  EXPECT_EQ(std::set(rounds[0].begin(), rounds[0].end()).size(), rounds[0].size());
  EXPECT_EQ(NativeStack(rounds[0][11]).size(), NativeStack(rounds[0][0]).size() + 1);
}

}  // namespace
}  // namespace gpuguard
