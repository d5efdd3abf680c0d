// AVX-512 with VNNI, and AMX's matrix unit for bytes: Intel servers from Sapphire Rapids.
#include "isa/avx512_vnni.hpp"

namespace {

// Registers 0 to 3 hold the sums of 16 queries for 16 rows each, 4 the queries, and 5 to 7 rows.
class AmxUnit {
 public:
  // Setting up the unit takes 100 ns. Loading and storing a sum takes as long as the vector
  // instructions need for ten words.
  static constexpr int64_t kMinWords = 14;
  static bool pays(int64_t rows, int64_t words) {
    return words >= kMinWords && rows * (words - 10) >= 600;
  }

  // Other code may have used the unit since the last time, so it is set up anew.
  FNN_INLINE explicit AmxUnit(int64_t step_words) {
    struct alignas(kCacheLine) {
      uint8_t palette = 1, reserved[15] = {};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 0, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16};
    } shapes;
    shapes.row_bytes[4] = uint16_t(4 * step_words);
    shapes.rows[5] = shapes.rows[6] = shapes.rows[7] = uint8_t(step_words);
    publish(&shapes);
    _tile_loadconfig(&shapes);
    publish(&shapes);
  }
  FNN_INLINE ~AmxUnit() { _tile_release(); }

  static FNN_INLINE void copy(const uint32_t* words, Range wanted, uint32_t* to) {
    const auto mask = __mmask16((1u << wanted.end) - (1u << wanted.begin));
    _mm512_store_si512(to, _mm512_maskz_loadu_epi32(mask, words));
  }

  FNN_INLINE void start(const uint32_t* biases) {
    _tile_loadd(0, biases, 0);
    _tile_loadd(1, biases + 16, 0);
    _tile_loadd(2, biases + 32, 0);
    _tile_loadd(3, biases + 48, 0);
  }

  // The rows are streamed, or they would push the queries out of the L1 cache.
  FNN_INLINE void multiply_add(const uint32_t* queries, const uint32_t* rows) {
    publish(queries);
    _tile_loadd(4, queries, 64);
    _tile_stream_loadd(5, rows, kStride);
    _tile_dpbusd(0, 4, 5);
    _tile_stream_loadd(6, rows + 16, kStride);
    _tile_dpbusd(1, 4, 6);
    _tile_stream_loadd(7, rows + 32, kStride);
    _tile_dpbusd(2, 4, 7);
    _tile_stream_loadd(5, rows + 48, kStride);
    _tile_dpbusd(3, 4, 5);
  }

  FNN_INLINE void store(IntegerTile::Vec* sums) {
    _tile_stored(0, sums, kStride);
    _tile_stored(1, sums + 1, kStride);
    _tile_stored(2, sums + 2, kStride);
    _tile_stored(3, sums + 3, kStride);
  }

 private:
  static constexpr int64_t kStride = 256;  // bytes from one word of a panel's rows to the next

  // GCC's intrinsics do not tell the optimiser what memory they read.
  static FNN_INLINE void publish(const void* memory) {
    __asm__ volatile("" ::"r"(memory) : "memory");
  }
};

struct AmxTile : Int8Tile {
  using MatrixUnit = AmxUnit;
  static constexpr int kMatrixFeaturesPerCycle = 500;
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_amx =
    kernels_of<Doubles, AmxTile, Int16Tile, FloatTile, ManhattanTile>("amx");
