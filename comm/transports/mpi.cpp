#include <climits>
#include <cstring>
#include <numeric>

#include "lockstep/comm/transports/libraries.hpp"
#include "lockstep/comm/transports/mpi_library.hpp"

namespace lockstep {
namespace {

using namespace mpi;

bool is_running() {
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

void require_threads() {
  int level = 0;
  MPI_Query_thread(&level);
  if (level < MPI_THREAD_MULTIPLE) fail("MPI must be started by MPI_Init_thread with MPI_THREAD_MULTIPLE, and was not");
}

class MpiTransport final : public Transport {
 public:
  /// Over those ranks of `parent` that pass the same `part`. With `ends_mpi`, it is the last to use the library.
  MpiTransport(MPI_Comm parent, int part, std::shared_ptr<Watchdog> watchdog, bool ends_mpi = false)
      : watchdog_(std::move(watchdog)), ends_mpi_(ends_mpi) {
    Call(kConnecting, *watchdog_).check(MPI_Comm_split(parent, part, 0, &comm_));
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
  }

  // Both calls may wait for all ranks. One that leaves without them makes the launcher end the job.
  ~MpiTransport() override {
    if (watchdog_->has_given_up() || std::uncaught_exceptions() > 0 || !is_running()) return;
    MPI_Comm_free(&comm_);
    if (ends_mpi_) MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string_view name() const override { return "MPI"; }
  std::stop_token abandoned() const override { return watchdog_->abandoned(); }

  void sum(std::span<float> values, std::string_view what) override {
    constexpr size_t kLeastForRing = 1 << 14;  // For each rank. Below it, the ring's many hops cost more than it saves.
    if (values.size() < kLeastForRing * size_) return sum(values, MPI_FLOAT, what);
    ring_sum(comm_, {values.data()}, std::ssize(values), Call(what, *watchdog_));
  }
  void sum(std::span<double> values, std::string_view what) override { sum(values, MPI_DOUBLE, what); }
  void sum_float16(std::span<uint16_t> values, std::string_view what) override {
    ring_sum(comm_, {values.data(), DType::kFloat16}, std::ssize(values), Call(what, *watchdog_));
  }

  void broadcast(std::span<std::byte> bytes, int root, std::string_view what) override {
    in_pieces(bytes, what, [&](std::byte* data, int count, MPI_Request* request) {
      return MPI_Ibcast(data, count, MPI_BYTE, root, comm_, request);
    });
  }

  std::vector<std::string> gather(const std::string& text, std::string_view what) override {
    return gather_texts(text, what, /*on_all=*/true);
  }
  std::vector<std::string> gather_on_first(const std::string& text, std::string_view what) override {
    return gather_texts(text, what, /*on_all=*/false);
  }

  std::unique_ptr<Transport> duplicate() override { return split(0); }

  std::unique_ptr<Transport> split(int part) override {
    // A split cannot be given up, so it only starts once all ranks have come.
    Call(kConnecting, *watchdog_).run([&](MPI_Request* done) { return MPI_Ibarrier(comm_, done); });
    return std::make_unique<MpiTransport>(comm_, part, watchdog_);
  }

 private:
  static constexpr std::string_view kConnecting = "the connection of the ranks";

  std::vector<std::string> gather_texts(const std::string& text, std::string_view what, bool on_all) {
    const Call call(what, *watchdog_);
    const auto length = static_cast<int>(std::min<size_t>(text.size(), INT_MAX));
    std::vector<int> lengths(size_), starts(size_);
    call.run([&](auto* done) { return MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, comm_, done); });
    const size_t total = std::accumulate(lengths.begin(), lengths.end(), size_t{0});
    if (total >= INT_MAX) fail("{} would move 2 GiB or more at once, which MPI cannot; take smaller batches", what);
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
    std::string all(on_all || rank_ == 0 ? total : 0, ' ');
    call.run([&](auto* done) {
      return on_all ? MPI_Iallgatherv(text.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(),
                                      MPI_CHAR, comm_, done)
                    : MPI_Igatherv(text.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR,
                                   0, comm_, done);
    });
    std::vector<std::string> texts(size_);
    for (int rank = 0; rank < size_ && !all.empty(); ++rank) texts[rank] = all.substr(starts[rank], lengths[rank]);
    return texts;
  }

  /// MPI counts in `int`.
  template <class T, class Start>
  void in_pieces(std::span<T> values, std::string_view what, const Start& start) {
    constexpr size_t kPiece = size_t{1} << 28;
    const Call call(what, *watchdog_);
    for (size_t first = 0; first < values.size(); first += kPiece) {
      const auto count = static_cast<int>(std::min(kPiece, values.size() - first));
      call.run([&](MPI_Request* done) { return start(&values[first], count, done); });
    }
  }

  template <class T>
  void sum(std::span<T> values, MPI_Datatype type, std::string_view what) {
    in_pieces(values, what, [&](T* data, int count, MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, data, count, type, MPI_SUM, comm_, request);
    });
  }

  std::shared_ptr<Watchdog> watchdog_;
  bool ends_mpi_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 1;
};

}  // namespace

std::unique_ptr<Transport> join_mpi(int& argc, char**& argv, const std::shared_ptr<Watchdog>& watchdog) {
  const bool starts = !is_running();
  int level = 0;
  if (starts) Call("the start of the job", *watchdog).check(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level));
  require_threads();
  return std::make_unique<MpiTransport>(MPI_COMM_WORLD, 0, watchdog, starts);
}

std::unique_ptr<Transport> adopt_mpi(std::span<const std::byte> communicator,
                                     const std::shared_ptr<Watchdog>& watchdog) {
  MPI_Comm comm = MPI_COMM_NULL;
  const std::span bytes = std::as_writable_bytes(std::span(&comm, 1));
  if (communicator.size() != bytes.size()) fail("World::adopt takes an MPI_Comm of {}", mpi_version());
  std::memcpy(bytes.data(), communicator.data(), bytes.size());
  if (!is_running()) fail("World::adopt needs MPI to be running; call MPI_Init_thread first, or use World::join");
  if (comm == MPI_COMM_NULL) fail("World::adopt was given MPI_COMM_NULL; call it only on the communicator's ranks");
  require_threads();
  return std::make_unique<MpiTransport>(comm, 0, watchdog);
}

std::string mpi_version() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.substr(0, text.find_first_of(",\n\0", 0, 3));
}

}  // namespace lockstep
