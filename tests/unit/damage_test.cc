// Damage to a store's files is repaired or named, and never spreads.

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "server/host/host.h"
#include "tests/unit/resources.h"
#include "tests/unit/support.h"

namespace markval {
namespace {

namespace fs = std::filesystem;

using Files = std::map<std::string, std::string>;

constexpr std::array kNames = {"a", "b", "c"};
constexpr uint64_t kBatches = 5;
constexpr size_t kPageBytes = 16384;

class DamagedStore : public testing::Test {
 protected:
  // Three models and three sessions, as a crash leaves them. The first has a state that covers some
  // of its batches.
  DamagedStore() {
    fs::remove_all(folder_);
    Host host(1, Store::Open(folder_).value());
    for (int i = 0; const std::string name : kNames) {
      Model model = SmallPomdp();
      model.gamma = 0.25 * ++i;
      models_[name] = ContentsOf(model).definition;
      EXPECT_TRUE(host.models().Add("w", name, std::make_shared<Model>(std::move(model))).ok());
      const auto session = NewStoredSession(kStoredKinds[i]);
      EXPECT_TRUE(host.sessions().Add("w", name, session).ok());
      for (uint64_t sequence = 1; sequence <= kBatches; ++sequence) {
        EXPECT_EQ(Teach(*session), absl::OkStatus());
        if (i == 1 && sequence == 2) session->Checkpoint(0).IgnoreError();
      }
      sessions_[name] = session->State();
    }
    crashed_ = Read();
  }
  ~DamagedStore() override { fs::remove_all(folder_); }

  static absl::Status Teach(Session& session) {
    ASSIGN_OR_RETURN(const auto receipt,
                     session.Feed("p", session.Applied("p").sequence + 1, SomeSteps(session)));
    return session.Await(receipt, nullptr);
  }

  Files Read() const {
    Files files;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_))
      files[entry.path().filename()] =
          (std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str();
    return files;
  }

  void Write(const Files& files) const {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
    for (const auto& [name, bytes] : files) std::ofstream(folder_ / name) << bytes;
  }

  // The same store, with its write-ahead log moved into its database.
  Files Merged() const {
    Write(crashed_);
    Store::Open(folder_).value().reset();
    return Read();
  }

  int64_t Count(const char* sql) const {
    return Database::Open(folder_ / "markval.db").value()->Integer(sql).value();
  }

  // Starts a host, and returns how many resources are whole, or -1 if it refuses to start. Each
  // that is not whole must be named, and each session that is must go on learning.
  int WholeAfterStarting() {
    const Files before = Read();
    auto store = Store::Open(folder_);
    if (!store.ok()) {
      EXPECT_THAT(std::string(store.status().message()), testing::HasSubstr("markval.db"));
      EXPECT_TRUE(Read().at("markval.db") == before.at("markval.db"));
      return -1;
    }
    std::string notes;
    Host host(1, *std::move(store), [&](const std::string& note) { notes += note; });
    int whole = 0;
    const auto is_there = [&](const absl::Status& status, const std::string& name) {
      if (!status.ok()) {
        EXPECT_THAT(status, Fails(kDamaged, Quote(name)));
        EXPECT_THAT(notes, testing::HasSubstr(Quote(name)));
      }
      whole += status.ok() ? 1 : 0;
      return status.ok();
    };
    for (const std::string name : kNames) {
      if (const auto model = host.models().Get("w", name); is_there(model.status(), name)) {
        EXPECT_TRUE(ContentsOf(**model).definition == models_[name]);
      }
      if (const auto session = host.sessions().Get("w", name); is_there(session.status(), name)) {
        EXPECT_TRUE((*session)->State() == sessions_[name]);
        EXPECT_EQ(Teach(**session), absl::OkStatus());
      }
    }
    return whole;
  }

  // A byte that is not 0 or is beside one that is not, since most of a small store is unused. Every
  // page is as likely, so the indices get their share.
  static size_t UsedByte(const std::string& bytes, std::mt19937& random) {
    const size_t page = random() % (bytes.size() / kPageBytes) * kPageBytes;
    if (random() % 4 == 0) return page + random() % 16;
    for (int tries = 0; tries < 1'000'000; ++tries) {
      const size_t at = page + random() % (kPageBytes - 1);
      if (bytes[at] != 0 || bytes[at + 1] != 0) return at;
    }
    return page;
  }

  const fs::path folder_ = fmt::format("{}/markval-damage-{}", testing::TempDir(), getpid());
  std::map<std::string, std::string> models_;
  std::map<std::string, Snapshot> sessions_;
  Files crashed_;
};

using DamagedStoreProperty = DamagedStore;

TEST_F(DamagedStoreProperty, AFlippedBitIsRepairedOrNamed) {
  const Files sound = Merged();
  const int64_t pieces = Count("SELECT count(*) FROM pieces");
  std::mt19937 random(1);
  std::map<int, int> outcomes;
  for (int trial = 0; trial < Trials(300) && !HasFailure(); ++trial) {
    Files files = sound;
    std::string& bytes = files.at("markval.db");
    const size_t at = UsedByte(bytes, random);
    const int bit = static_cast<int>(random() % 8);
    SCOPED_TRACE(
        fmt::format("page {}, byte {}, bit {}", 1 + at / kPageBytes, at % kPageBytes, bit));
    bytes[at] = static_cast<char>(bytes[at] ^ 1 << bit);
    Write(files);
    const int whole = WholeAfterStarting();
    ++outcomes[whole];
    // Only the first page, which has the header and the schema, has no second copy.
    if (whole < 0) {
      EXPECT_LT(at, kPageBytes);
    } else {
      EXPECT_GE(Count("SELECT count(*) FROM pieces"), pieces);
    }
  }
  EXPECT_GT(outcomes[6], Trials(300) / 2);
  EXPECT_GT(outcomes[5], 0);
}

TEST_F(DamagedStoreProperty, AFlippedBitInTheWriteAheadLogHidesNothing) {
  std::mt19937 random(2);
  for (int trial = 0; trial < Trials(20) && !HasFailure(); ++trial) {
    Files files = crashed_;
    std::string& bytes = files.at("markval.db-wal");
    bytes[trial == 0 ? bytes.size() - 1 : trial == 1 ? 16 : random() % bytes.size()] ^= 1;
    Write(files);
    EXPECT_THAT(Store::Open(folder_), Fails(kDamaged, "write-ahead log is damaged"));
    EXPECT_TRUE(Read() == files);
  }
  Write(crashed_);
  EXPECT_EQ(WholeAfterStarting(), 6);
}

TEST_F(DamagedStore, AnyLostIndexIsRebuiltAndTheOldFileIsKept) {
  const Files sound = Merged();
  std::vector<int64_t> pages;
  ASSERT_TRUE(Database::Open(folder_ / "markval.db")
                  .value()
                  ->Query("SELECT rootpage FROM sqlite_schema WHERE type = 'index'", {},
                          [&](const Database::Row& row) {
                            pages.push_back(row.Integer(0));
                            return absl::OkStatus();
                          })
                  .ok());
  ASSERT_EQ(pages.size(), 5);
  for (const int64_t page : pages) {
    Files files = sound;
    files.at("markval.db").replace((page - 1) * kPageBytes, kPageBytes, kPageBytes, '\0');
    Write(files);
    EXPECT_EQ(WholeAfterStarting(), 6);
    EXPECT_TRUE(Read().at("markval.db.damaged-1") == files.at("markval.db"));
  }
}

TEST_F(DamagedStore, ASessionThatLacksItsLastBatchIsNamed) {
  Merged();
  Count("DELETE FROM batches WHERE rowid = (SELECT max(rowid) FROM batches)");
  EXPECT_EQ(WholeAfterStarting(), 5);
}

TEST_F(DamagedStore, DeletingADamagedResourceSparesTheBlobsThatItPointsAt) {
  Merged();
  Count("UPDATE resources SET definition = 1 WHERE kind = 'model' AND name = 'b'");
  EXPECT_EQ(Host(1, Store::Open(folder_).value()).models().Remove("w", "b"), absl::OkStatus());
  EXPECT_TRUE(Host(1, Store::Open(folder_).value()).models().Get("w", "a").ok());
}

TEST_F(DamagedStore, DamageUnderARunningServerStopsNoSession) {
  Merged();
  const int64_t page = Count("SELECT rootpage FROM sqlite_schema WHERE name = 'batches'");
  auto host = std::make_unique<Host>(1, Store::Open(folder_).value());
  // A large resource pushes the batches out of SQLite's cache.
  Store::Resource large{{"w", "model", "large"}, {std::string(24 << 20, 'x')}};
  ASSERT_EQ(host->store()->Add({&large, 1}), absl::OkStatus());
  std::fstream(folder_ / "markval.db").seekp((page - 1) * kPageBytes) << std::string(64, '\xFF');
  for (const std::string name : kNames) {
    const auto session = host->sessions().Get("w", name).value();
    EXPECT_EQ(Teach(*session), absl::OkStatus());
    sessions_[name] = session->State();
  }
  host.reset();
  EXPECT_TRUE(Read().contains("markval.db.damaged-1"));
  EXPECT_EQ(WholeAfterStarting(), 6);
}

}  // namespace
}  // namespace markval
