// Finding and counting the words of documents. The caller has folded the text, and says what kind
// each character is: nothing here knows Unicode beyond the UTF-8 encoding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fastnn {

// A word is a letter followed by any letters and marks. NUL must be a separator.
enum CharacterKind : uint8_t { kSeparator, kMark, kLetter };

// Strings laid end to end; `starts` has count + 1 offsets.
struct Strings {
  const char* bytes;
  const int64_t* starts;
  size_t count;

  std::string_view operator[](size_t i) const {
    return {bytes + starts[i], static_cast<size_t>(starts[i + 1] - starts[i])};
  }
};

// Builds a documents x words matrix of counts. After an exception it can only be destroyed.
class WordCounter {
 public:
  // The seed varies the hash function, never the result.
  explicit WordCounter(uint64_t seed);

  // `kinds` is indexed by code point and covers at least ASCII; beyond it all are separators.
  void add(Strings documents, const uint8_t* kinds, size_t kind_count);

  size_t spelling_bytes() const { return spellings_.size(); }
  size_t words() const { return word_starts_.size() - 1; }
  size_t documents() const { return document_starts_.size() - 1; }
  size_t entries() const { return entries_.size(); }

  // Writes the words in ascending order, and the matrix in compressed rows with ascending columns.
  void write(char* spellings, int64_t* word_starts, int64_t* document_starts, int64_t* columns,
             double* counts) const;

 private:
  // A word's last eight bytes are its `tail`: all of a short word, and 0 in an empty slot.
  struct Slot {
    uint64_t tail;
    uint32_t word;
  };
  struct Entry {
    uint32_t position;  // the word within a document, or the document within a word's postings
    uint32_t count;
  };

  void scan(std::string_view document, const uint8_t* kinds, size_t kind_count);
  uint32_t number_of(std::string_view word, uint64_t tail);
  uint32_t insert(std::string_view word, uint64_t tail, size_t slot);
  size_t first_slot(std::string_view word, uint64_t tail) const;
  std::string_view spelling(uint32_t word) const;
  std::vector<uint32_t> ascending_words() const;

  uint64_t seed_;
  std::vector<Slot> slots_;  // open addressing; a power of two, at most half full
  std::string spellings_;    // words are numbered as they first appear
  std::vector<int64_t> word_starts_{0};
  std::vector<uint32_t> tallies_;  // each word's count in the current document
  std::vector<uint32_t> seen_;     // the current document's distinct words, and one spare place
  std::vector<Entry> entries_;
  std::vector<int64_t> document_starts_{0};
};

// Writes the place of each of `words` among the ascending `known` words, or -1.
void locate_words(Strings words, Strings known, int64_t* places);

}  // namespace fastnn
