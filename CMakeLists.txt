cmake_minimum_required(VERSION 3.26)
project(fastnn LANGUAGES CXX)

option(FASTNN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
# Clang's OpenMP runtime aborts the process beside a second copy of itself ("Error #15"), and
# PyTorch, faiss and MKL bring their own. Without OpenMP, the threads are those of csrc/base/pool.h.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang|LLVM")
  set(openmp_is_safe OFF)
else()
  set(openmp_is_safe ON)
endif()
option(FASTNN_OPENMP "Use OpenMP if the compiler has it" ${openmp_is_safe})

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move one instruction set's code into another's.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

if(FASTNN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1 -Og)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(csrc)

# Free-threaded Python has no stable ABI, and scikit-build-core then leaves this variable empty.
if(SKBUILD AND NOT SKBUILD_SABI_COMPONENT)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)
  set(stable_abi USE_SABI 3.11)
endif()
find_package(Cython MODULE REQUIRED)
include(UseCython)

function(add_extension name folder)
  cython_transpile(src/${folder}/${name}.pyx LANGUAGE CXX OUTPUT_VARIABLE generated)
  python_add_library(${name} MODULE ${generated} ${ARGN} WITH_SOABI ${stable_abi})
  target_include_directories(${name} PRIVATE csrc)
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:MSVC>:/EHsc>)
  # Otherwise std::mutex needs a newer msvcp140.dll than the process may already have loaded.
  target_compile_definitions(${name} PRIVATE $<$<BOOL:${MSVC}>:_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR>)
  install(TARGETS ${name} DESTINATION ${folder})
endfunction()

add_extension(_words fastnn/_documents csrc/text/words.cpp)
add_extension(_forest fastnn/_search)
add_extension(_loops fastnn/_learn csrc/learn/loops.cpp)
# A fused multiply-add would give other bits than the NumPy versions of these loops.
if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  target_compile_options(_loops PRIVATE /fp:precise)
elseif(MSVC)
  target_compile_options(_loops PRIVATE /clang:-ffp-contract=off)
else()
  target_compile_options(_loops PRIVATE -ffp-contract=off -fno-fast-math -fno-trapping-math)
endif()

add_extension(core fastnn/_backends/native csrc/base/threads.cpp csrc/base/pool.cpp)
find_package(Threads REQUIRED)
target_link_libraries(core PRIVATE kernels Threads::Threads)

if(FASTNN_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
if(FASTNN_OPENMP AND OpenMP_CXX_FOUND)
  target_link_libraries(core PRIVATE OpenMP::OpenMP_CXX)
endif()
