cmake_minimum_required(VERSION 3.16)
project(worst_tensors LANGUAGES CXX)

find_package(quantloupe REQUIRED)

add_executable(worst_tensors worst_tensors.cpp)
target_link_libraries(worst_tensors PRIVATE quantloupe::gpu)
