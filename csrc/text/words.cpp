#include "text/words.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace fastnn {
namespace {

constexpr size_t kFirstSlots = 256;
constexpr size_t kTailBytes = sizeof(uint64_t);

void require_32_bits(size_t count) {
  if (count >= UINT32_MAX) {
    throw std::overflow_error("over 2**32 documents, distinct words or bytes in one document");
  }
}

uint64_t mix(uint64_t bits) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  bits *= kGoldenRatio;
  bits = (bits ^ (bits >> 32)) * kGoldenRatio;
  return bits ^ (bits >> 32);
}

struct Character {
  uint8_t kind;
  size_t bytes;
};

// Reads a character that is not ASCII. Malformed UTF-8 is safe, though Python never makes any.
Character decode(std::string_view text, const uint8_t* kinds, size_t kind_count) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t bytes = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (bytes > text.size()) return {kSeparator, text.size()};
  uint32_t point = lead & (0x7Fu >> bytes);
  for (size_t i = 1; i < bytes; ++i) point = point << 6 | (static_cast<uint8_t>(text[i]) & 0x3Fu);
  return {point < kind_count ? kinds[point] : uint8_t{kSeparator}, bytes};
}

}  // namespace

WordCounter::WordCounter(uint64_t seed) : seed_(seed), slots_(kFirstSlots), seen_(1) {}

void WordCounter::add(Strings texts, const uint8_t* kinds, size_t kind_count) {
  require_32_bits(documents() + texts.count);
  for (size_t i = 0; i < texts.count; ++i) {
    require_32_bits(texts[i].size());
    scan(texts[i], kinds, kind_count);
  }
}

void WordCounter::scan(std::string_view document, const uint8_t* kinds, size_t kind_count) {
  size_t distinct = 0;
  size_t at = 0;
  while (at < document.size()) {
    const size_t start = at;
    size_t separator_bytes = 1;
    uint64_t tail = 0;
    while (at < document.size()) {
      const auto byte = static_cast<uint8_t>(document[at]);
      if (byte < 0x80) {
        if (kinds[byte] != kLetter) break;
        tail = tail << 8 | byte;
        ++at;
        continue;
      }
      const Character next = decode(document.substr(at), kinds, kind_count);
      if (next.kind == kSeparator || (next.kind == kMark && at == start)) {
        separator_bytes = next.bytes;
        break;
      }
      for (const size_t end = at + next.bytes; at < end; ++at) {
        tail = tail << 8 | static_cast<uint8_t>(document[at]);
      }
    }
    if (at > start) {
      const uint32_t word = number_of({document.data() + start, at - start}, tail);
      // No branch: whether a word is new to its document cannot be predicted.
      seen_[distinct] = word;
      distinct += tallies_[word]++ == 0;
    }
    at += separator_bytes;
  }
  for (size_t i = 0; i < distinct; ++i) {
    entries_.push_back({seen_[i], std::exchange(tallies_[seen_[i]], 0u)});
  }
  document_starts_.push_back(static_cast<int64_t>(entries_.size()));
}

inline size_t WordCounter::first_slot(std::string_view word, uint64_t tail) const {
  uint64_t hash = mix(seed_ ^ tail);
  for (size_t at = 0; at + kTailBytes < word.size(); at += kTailBytes) {
    uint64_t chunk;
    std::memcpy(&chunk, word.data() + at, sizeof chunk);
    hash = mix(hash ^ chunk);
  }
  return static_cast<size_t>(hash) & (slots_.size() - 1);
}

inline uint32_t WordCounter::number_of(std::string_view word, uint64_t tail) {
  for (size_t at = first_slot(word, tail);; at = (at + 1) & (slots_.size() - 1)) {
    const Slot slot = slots_[at];
    if (slot.tail == 0) return insert(word, tail, at);
    // No word has a NUL, so a short word's tail is no other word's.
    if (slot.tail == tail && (word.size() < kTailBytes || spelling(slot.word) == word)) {
      return slot.word;
    }
  }
}

uint32_t WordCounter::insert(std::string_view word, uint64_t tail, size_t slot) {
  require_32_bits(words());
  const auto number = static_cast<uint32_t>(words());
  spellings_.append(word);
  word_starts_.push_back(static_cast<int64_t>(spellings_.size()));
  tallies_.push_back(0);
  seen_.push_back(0);
  slots_[slot] = {tail, number};
  if (2 * words() > slots_.size()) {
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (old.tail == 0) continue;
      size_t at = first_slot(spelling(old.word), old.tail);
      while (slots_[at].tail != 0) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = old;
    }
  }
  return number;
}

std::string_view WordCounter::spelling(uint32_t word) const {
  return Strings{spellings_.data(), word_starts_.data(), words()}[word];
}

std::vector<uint32_t> WordCounter::ascending_words() const {
  // The first bytes, as one integer, settle most comparisons without a visit to the spellings.
  std::vector<std::pair<uint64_t, uint32_t>> keyed(words());
  for (uint32_t word = 0; word < words(); ++word) {
    const std::string_view text = spelling(word);
    uint64_t head = 0;
    for (size_t i = 0; i < sizeof head; ++i) {
      head = head << 8 | (i < text.size() ? static_cast<uint8_t>(text[i]) : 0u);
    }
    keyed[word] = {head, word};
  }
  std::sort(keyed.begin(), keyed.end(), [this](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : spelling(a.second) < spelling(b.second);
  });
  std::vector<uint32_t> order(words());
  for (size_t column = 0; column < words(); ++column) order[column] = keyed[column].second;
  return order;
}

void WordCounter::write(char* spellings, int64_t* word_starts, int64_t* document_starts,
                        int64_t* columns, double* counts) const {
  const std::vector<uint32_t> order = ascending_words();
  word_starts[0] = 0;
  for (size_t column = 0; column < words(); ++column) {
    const std::string_view text = spelling(order[column]);
    std::memcpy(spellings + word_starts[column], text.data(), text.size());
    word_starts[column + 1] = word_starts[column] + static_cast<int64_t>(text.size());
  }

  // Dealing the entries out by word, then back by document, sorts every row in linear time.
  std::vector<size_t> next_posting(words());
  for (const Entry& entry : entries_) ++next_posting[entry.position];
  size_t posting = 0;
  for (const uint32_t word : order) posting += std::exchange(next_posting[word], posting);
  std::vector<Entry> postings(entries());
  size_t entry = 0;
  for (uint32_t document = 0; document < documents(); ++document) {
    for (; entry < static_cast<size_t>(document_starts_[document + 1]); ++entry) {
      postings[next_posting[entries_[entry].position]++] = {document, entries_[entry].count};
    }
  }

  std::copy(document_starts_.begin(), document_starts_.end(), document_starts);
  std::vector<int64_t> next_entry = document_starts_;
  posting = 0;
  for (size_t column = 0; column < words(); ++column) {
    for (; posting < next_posting[order[column]]; ++posting) {
      const int64_t place = next_entry[postings[posting].position]++;
      columns[place] = static_cast<int64_t>(column);
      counts[place] = postings[posting].count;
    }
  }
}

void locate_words(Strings words, Strings known, int64_t* places) {
  for (size_t i = 0; i < words.count; ++i) {
    size_t low = 0, high = known.count;
    while (low < high) {
      const size_t middle = low + (high - low) / 2;
      if (known[middle] < words[i]) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    places[i] = low < known.count && known[low] == words[i] ? static_cast<int64_t>(low) : -1;
  }
}

}  // namespace fastnn
