# For the bridge's libraries, when zig builds them for another machine. config.mk sets the variables.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{ARCH})
set(CMAKE_C_CREATE_STATIC_LIBRARY "$ENV{ZIG} ar rcs <TARGET> <OBJECTS>")
