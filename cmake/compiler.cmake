# Warnings and sanitizers, for every target.
if(MSVC)
  add_compile_options(/utf-8 /permissive- /bigobj)
else()
  add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno)
endif()

if(SAMEVOICE_SANITIZE)
  # -O1 keeps the instrumented build quick, and the assertions check every index into a vector or a span.
  add_compile_options(-fsanitize=${SAMEVOICE_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SAMEVOICE_SANITIZE})
endif()
