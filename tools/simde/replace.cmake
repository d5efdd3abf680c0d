# For `tools/emulate.sh new-x86`: builds only the newest instruction sets, from AVX2 instructions.
function(replace_instruction_sets)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(sources ${here}/sets.cpp)
  foreach(name avx512_vnni avx512 avx_vnni)
    list(APPEND sources ${CMAKE_SOURCE_DIR}/csrc/isa/${name}.cpp)
  endforeach()
  set_property(TARGET kernels PROPERTY SOURCES ${sources})
  set_source_files_properties(${sources} TARGET_DIRECTORY kernels PROPERTIES
    COMPILE_OPTIONS "-mavx2;-mfma;-mbmi;-mbmi2;-O1;-w;-Wno-psabi;-include;${here}/intrinsics.h")
endfunction()
cmake_language(DEFER CALL replace_instruction_sets)
