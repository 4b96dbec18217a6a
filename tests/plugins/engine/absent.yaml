defaults: [{/allocator@env: peer}, _self_]

target: a_library_that_is_not_installed:Engine
install: pip install a-library
