#pragma once

#include <thread>

#include "lockstep/engine/transport.hpp"

namespace lockstep::bench {

/// Another transport, as if over a slow network: each of its calls first sleeps.
class SlowTransport final : public Transport {
 public:
  using Delay = std::chrono::duration<double, std::milli>;

  SlowTransport(std::unique_ptr<Transport> inner, Delay delay) : inner_(std::move(inner)), delay_(delay) {}

  int rank() const override { return inner_->rank(); }
  int size() const override { return inner_->size(); }
  std::string_view name() const override { return inner_->name(); }
  void sum(std::span<float> values, std::string_view what) override { late().sum(values, what); }
  void sum(std::span<double> values, std::string_view what) override { late().sum(values, what); }
  void sum_float16(std::span<uint16_t> values, std::string_view what) override { late().sum_float16(values, what); }
  void broadcast(std::span<std::byte> bytes, int root, std::string_view what) override {
    late().broadcast(bytes, root, what);
  }
  std::vector<std::string> gather(const std::string& text, std::string_view what) override {
    return late().gather(text, what);
  }
  std::unique_ptr<Transport> duplicate() override {
    return std::make_unique<SlowTransport>(inner_->duplicate(), delay_);
  }
  std::unique_ptr<Transport> split(int part) override {
    return std::make_unique<SlowTransport>(inner_->split(part), delay_);
  }
  std::stop_token abandoned() const override { return inner_->abandoned(); }

 private:
  Transport& late() const {
    std::this_thread::sleep_for(delay_);
    return *inner_;
  }

  std::unique_ptr<Transport> inner_;
  Delay delay_;
};

}  // namespace lockstep::bench
