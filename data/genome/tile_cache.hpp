#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "lockstep/data/genome/chromosomes.hpp"

namespace lockstep::data::genome {

/// Keeps the stretches of chromosomes that were read last, of any number of files. Any thread may use it.
class TileCache {
 public:
  explicit TileCache(int64_t bytes) : spare_(bytes) {}

  /// `chromosome` is a file's own entry, and so stands for the file too. `load` gives a vector<T> if none is kept.
  template <class T, class Load>
  std::shared_ptr<const std::vector<T>> get(const Chromosome& chromosome, int64_t tile, const Load& load) {
    const Key key{&chromosome, tile};
    if (const auto kept = find(key)) return std::static_pointer_cast<const std::vector<T>>(kept);
    const auto loaded = std::make_shared<const std::vector<T>>(load());
    keep({key, loaded, static_cast<int64_t>(loaded->capacity() * sizeof(T))});
    return loaded;
  }

 private:
  using Key = std::pair<const Chromosome*, int64_t>;
  struct Tile {
    Key key;
    std::shared_ptr<const void> values;
    int64_t bytes;
  };

  std::shared_ptr<const void> find(const Key& key);
  void keep(Tile tile);

  std::mutex mutex_;
  int64_t spare_;
  /// The last to be used comes first.
  std::list<Tile> tiles_;
  std::map<Key, std::list<Tile>::iterator> places_;
};

}  // namespace lockstep::data::genome
