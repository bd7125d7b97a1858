add_executable(convert_and_run convert_and_run.cpp)
target_link_libraries(convert_and_run PRIVATE decant::decant)
