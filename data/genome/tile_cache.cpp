#include "lockstep/data/genome/tile_cache.hpp"

namespace lockstep::data::genome {

std::shared_ptr<const void> TileCache::find(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto place = places_.find(key);
  if (place == places_.end()) return nullptr;
  tiles_.splice(tiles_.begin(), tiles_, place->second);
  return place->second->values;
}

void TileCache::keep(Tile tile) {
  tile.bytes += 256 + tile.bytes / 8;  // Our own records of it, and the gaps that it leaves in the heap.
  const std::lock_guard lock(mutex_);
  if (places_.contains(tile.key)) return;  // Another thread has loaded it too.
  spare_ -= tile.bytes;
  places_[tile.key] = tiles_.insert(tiles_.begin(), tile);
  for (; spare_ < 0; tiles_.pop_back()) {
    spare_ += tiles_.back().bytes;
    places_.erase(tiles_.back().key);
  }
}

}  // namespace lockstep::data::genome
