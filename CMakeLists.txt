cmake_minimum_required(VERSION 3.26)
project(fastnn LANGUAGES CXX)

option(FASTNN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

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

find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)
find_package(Cython MODULE REQUIRED)
include(UseCython)

function(add_extension name folder)
  cython_transpile(src/${folder}/${name}.pyx LANGUAGE CXX OUTPUT_VARIABLE generated)
  python_add_library(${name} MODULE ${generated} ${ARGN} WITH_SOABI USE_SABI 3.11)
  target_include_directories(${name} PRIVATE csrc)
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:MSVC>:/EHsc>)
  install(TARGETS ${name} DESTINATION ${folder})
endfunction()

add_extension(_words fastnn/_documents csrc/words.cpp)
add_extension(core fastnn/_backends/native csrc/runtime.cpp)
target_link_libraries(core PRIVATE kernels)

find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_link_libraries(core PRIVATE OpenMP::OpenMP_CXX)
else()
  message(WARNING "OpenMP was not found: fastnn will use SIMD on a single thread.")
endif()
