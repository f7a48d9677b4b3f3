#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "lockstep/kernels/stream.hpp"

namespace lockstep {

class Collective;

/// Collectives on host memory. All ranks make the same calls in the same order, from one thread at a time; another
/// thread uses a `duplicate`. `what` names the collective, for the error if a rank never comes to it.
class Transport : public kernels::Interface {
 public:
  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// The library behind it.
  virtual std::string_view name() const = 0;

  /// In place. Every rank gets the same bits.
  virtual void sum(std::span<float> values, std::string_view what) = 0;
  virtual void sum(std::span<double> values, std::string_view what) = 0;
  /// Of float16 values, given as their bits.
  virtual void sum_float16(std::span<std::uint16_t> values, std::string_view what) = 0;
  virtual void broadcast(std::span<std::byte> bytes, int root, std::string_view what) = 0;
  /// Each rank's text, by rank.
  virtual std::vector<std::string> gather(const std::string& text, std::string_view what) = 0;
  /// The same ranks, with an order of calls of its own.
  virtual std::unique_ptr<Transport> duplicate() = 0;
  /// The ranks that pass the same `part`, which is zero or more, in their order.
  virtual std::unique_ptr<Transport> split(int part) = 0;

  /// Stops when the job is beyond saving. Calls that are waiting then throw, and so do all later ones.
  virtual std::stop_token abandoned() const = 0;

  /// As `gather`, but only rank 0 can count on the texts, which spares the others their traffic.
  virtual std::vector<std::string> gather_on_first(const std::string& text, std::string_view what) {
    return gather(text, what);
  }

  /// The same ranks, for sums of tensors on their devices. Empty unless a Group owns this transport.
  std::weak_ptr<Collective> collective() const { return owner_; }
  void set_owner(Collective& owner) {
    owner_.reset(&owner, [](Collective* /*not_owned*/) {});
  }

 private:
  std::shared_ptr<Collective> owner_;
};

/// A job of one rank, which needs no MPI.
class SoloTransport final : public Transport {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::string_view name() const override { return "none"; }
  void sum(std::span<float> /*values*/, std::string_view /*what*/) override {}
  void sum(std::span<double> /*values*/, std::string_view /*what*/) override {}
  void sum_float16(std::span<std::uint16_t> /*values*/, std::string_view /*what*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/, int /*root*/, std::string_view /*what*/) override {}
  std::vector<std::string> gather(const std::string& text, std::string_view /*what*/) override { return {text}; }
  std::unique_ptr<Transport> duplicate() override { return std::make_unique<SoloTransport>(); }
  std::unique_ptr<Transport> split(int /*part*/) override { return duplicate(); }
  std::stop_token abandoned() const override { return {}; }
};

}  // namespace lockstep
