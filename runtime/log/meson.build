library_sources += files(
)
