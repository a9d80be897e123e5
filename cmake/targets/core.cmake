# The layers that read, analyse and print. docs/architecture.md says which may use which.

opg_sources(files src/base)
add_library(opg_base STATIC ${files})
target_link_libraries(opg_base PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

opg_sources(files src/model)
add_library(opg_model STATIC ${files})
target_link_libraries(opg_model PUBLIC opg_base)

# Apart from the other formats, because the collector links it into the program.
opg_sources(opg_files src/formats/opg)
list(FILTER opg_files EXCLUDE REGEX "_format\\.c$")
add_library(opg_file STATIC ${opg_files})
set_source_files_properties(src/formats/opg/column.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
target_link_libraries(opg_file PUBLIC opg_model dep_zstd dep_zlib)

opg_sources(files src/formats)
list(REMOVE_ITEM files ${opg_files})
set(format_files ${files})
list(FILTER format_files INCLUDE REGEX "_format\\.c$")
opg_registry(registry format formats/format.h ${format_files})
add_library(opg_formats STATIC ${files} ${registry})
target_link_libraries(opg_formats PUBLIC opg_file dep_yajl dep_sqlite dep_iberty)

opg_sources(files src/analysis)
add_library(opg_analysis STATIC ${files})
target_link_libraries(opg_analysis PUBLIC opg_formats)

opg_sources(files src/cli)
list(FILTER files EXCLUDE REGEX "/cli/(main|allocations)\\.c$")
opg_sources(verb_files src/cli/verbs)
opg_registry(verbs verb cli/verb.h ${verb_files})
opg_sources(section_files src/cli/sections)
opg_registry(sections section cli/section.h ${section_files})
add_library(opg_cli STATIC ${files} ${verbs} ${sections})
target_link_libraries(opg_cli PUBLIC opg_analysis)
set(page ${PROJECT_SOURCE_DIR}/src/cli/report.html)
set_source_files_properties(src/cli/sections/html.c PROPERTIES OBJECT_DEPENDS ${page}
                            COMPILE_DEFINITIONS OPG_REPORT_PAGE="${page}")

add_executable(opglass_command src/cli/main.c src/cli/allocations.c)
target_link_options(opglass_command PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray)
set_target_properties(opglass_command PROPERTIES OUTPUT_NAME opglass)
target_link_libraries(opglass_command PRIVATE opg_cli)
install(TARGETS opglass_command)

opg_unit_tests(unit opg_cli)
