// AVX-512 with VNNI: Intel from Cascade Lake, AMD from Zen 4.
#include "isa/avx512_vnni.hpp"

extern "C" constexpr fnn_kernels fnn_avx512_vnni =
    kernels_of<Doubles, Int8Tile, Int16Tile, FloatTile, ManhattanTile>("avx512_vnni");
