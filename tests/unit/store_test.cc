#include <sqlite3.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <random>

#include "server/host/backup.h"
#include "server/store/bytes.h"
#include "tests/unit/resources.h"
#include "tests/unit/support.h"

namespace markval {
namespace {

// A data folder whose writes, through SQLite's VFS, fail once so many have been made.
class FailingDisk : public testing::Test {
 protected:
  FailingDisk() {
    vfs_->xSetSystemCall(vfs_, "pwrite64", reinterpret_cast<sqlite3_syscall_ptr>(Write));
  }
  ~FailingDisk() override {
    vfs_->xSetSystemCall(vfs_, "pwrite64", nullptr);
    std::filesystem::remove_all(folder_);
  }

  static ssize_t Write(int file, const void* bytes, size_t size, off_t offset) {
    if (writes_left-- > 0) return pwrite(file, bytes, size, offset);
    errno = offset % 3 == 0 ? EIO : ENOSPC;
    return -1;
  }
  std::unique_ptr<Host> Open() const {
    writes_left = INT32_MAX;
    return std::make_unique<Host>(1, Store::Open(folder_).value(), [](const std::string& note) {
      EXPECT_THAT(note, testing::HasSubstr("storage failed"));
    });
  }

  static inline std::atomic<int> writes_left = 0;
  sqlite3_vfs* const vfs_ = sqlite3_vfs_find(nullptr);
  const std::string folder_ = fmt::format("{}/markval-{}", testing::TempDir(), getpid());
};

TEST_F(FailingDisk, EachFailedWriteRefusesAndHarmsNothing) {
  int refusals = 0;
  for (int allowed = 0; allowed < 60; allowed += 2) {
    std::filesystem::remove_all(folder_);
    auto host = Open();
    writes_left = allowed;
    const auto session = NewStoredSession(kStoredKinds[0]);
    const auto finish = [&]() -> absl::Status {
      RETURN_IF_ERROR(host->sessions().Add("w", "s", session, {"request"}).status());
      for (uint64_t sequence = 1; sequence <= 3; ++sequence) {
        ASSIGN_OR_RETURN(const auto receipt, session->Feed("p", sequence, SomeSteps(*session)));
        RETURN_IF_ERROR(session->Await(receipt, nullptr));
      }
      return session->Checkpoint(0);
    };
    absl::Status status = finish();
    if (!status.ok()) {
      ++refusals;
      EXPECT_THAT(status, Fails(kStorageFailed, "storage failed"));
    }
    writes_left = INT32_MAX;
    while (absl::IsUnavailable(status)) status = finish();
    ASSERT_EQ(status, absl::OkStatus());
    const Snapshot before = session->State();
    host.reset();
    EXPECT_EQ(Open()->sessions().Get("w", "s").value()->State(), before);
    EXPECT_EQ(session->info().totals.transitions, 3 * SomeSteps(*session).size());
  }
  EXPECT_GT(refusals, 10);
}

TEST_F(FailingDisk, ALargeResourceIsStoredWholeOrNotAtAll) {
  writes_left = INT32_MAX;
  auto store = Store::Open(folder_).value();
  std::string bytes(20 << 20, 'a');
  bytes.back() = 'z';
  writes_left = 3300;  // Enough for the first piece.
  Store::Resource resource{{"w", "model", "m"}, {bytes}};
  EXPECT_FALSE(store->Add({&resource, 1}).ok());
  writes_left = INT32_MAX;
  EXPECT_THAT(store->List(), testing::IsEmpty());
  ASSERT_EQ(store->Add({&resource, 1}), absl::OkStatus());
  EXPECT_TRUE(store->Read(resource.key.id)->definition == bytes);
}

TEST_F(FailingDisk, ARestoreThatFailsAtAnyWriteLeavesNothing) {
  Host source(1);
  for (const char* name : {"a", "b", "c"}) {
    ASSERT_TRUE(source.models().Add("w", name, std::make_shared<Model>(SmallPomdp())).ok());
    ASSERT_TRUE(source.sessions().Add("w", name, NewStoredSession(kStoredKinds[0])).ok());
  }
  std::string backup;
  ASSERT_TRUE(WriteBackup(source, "w", [&](std::string_view bytes) {
                backup += bytes;
                return absl::OkStatus();
              }).ok());
  const auto count = [](Host& host) { return host.models().size() + host.sessions().size(); };
  int allowed = 0;
  for (bool restored = false; !restored; ++allowed) {
    auto host = Open();
    writes_left = allowed;
    restored = RestoreBackup(*host, "w", backup).ok();
    EXPECT_EQ(count(*host), restored ? 6 : 0);
    host.reset();  // It can write nothing more, as after a kill.
    EXPECT_EQ(count(*Open()), restored ? 6 : 0);
  }
  EXPECT_GT(allowed, 5);
}

TEST(Store, ACountThatWouldOverflowIsRefused) {
  const auto session = NewStoredSession(kStoredKinds[0]);
  const auto trainer = learn::Trainer::Create(session->options().trainer, ResourcePool()).value();
  Snapshot snapshot = Archive::Save(*trainer);
  ASSERT_TRUE(trainer->Restored(snapshot).ok());
  constexpr int64_t kLargest = INT64_MAX;
  std::memcpy(snapshot.at("totals").data() + offsetof(learn::Trainer::Totals, episodes), &kLargest,
              8);
  EXPECT_THAT(trainer->Restored(snapshot), Fails(kDamaged, "totals"));
}

TEST(StoreProperty, AChangedSnapshotIsRefusedOrUsable) {
  std::mt19937 random(1);
  const auto all = StoredResources();
  // A changed size can describe a resource that is sound, and only slow to make.
  const Limits usual = limits();
  limits().states = limits().features = 10'000;
  int usable = 0;
  for (int trial = 0; trial < Trials(3000); ++trial) {
    auto [kind, contents] = all[trial % all.size()];
    std::string& part =
        contents.state.empty() || random() % 4 == 0 ? contents.definition : contents.state;
    Snapshot snapshot = Unpack(part).value();
    std::string& field = std::next(snapshot.begin(), random() % snapshot.size())->second;
    if (field.empty() || random() % 3 == 0) {
      field.resize(random() % 2 == 0 ? field.size() + 8 : field.size() / 2);
    } else {
      field[random() % field.size()] ^= static_cast<char>(1 << random() % 8);
    }
    part = Pack(std::move(snapshot));
    usable += RestoreAndUse(kind, contents) ? 1 : 0;
  }
  limits() = usual;
  EXPECT_GT(usable, 300);
}

}  // namespace
}  // namespace markval
