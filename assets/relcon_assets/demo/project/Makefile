# CUDAARCHS is spelled as for CMake: a bare number is SASS and PTX, -real is SASS, -virtual is PTX.
number = $(firstword $(subst -, ,$1))
sass = $(if $(findstring -virtual,$1),,-gencode=arch=compute_$(number),code=sm_$(number))
ptx = $(if $(findstring -real,$1),,-gencode=arch=compute_$(number),code=compute_$(number))
NVCCFLAGS := -O3 -Xcompiler -fPIC $(foreach arch,$(subst ;, ,$(CUDAARCHS)),$(call sass,$(arch)) $(call ptx,$(arch)))

OBJECTS := $(patsubst src/%.cu,build/%.o,$(wildcard src/*.cu))
LIBRARIES := build/libwarpkit.so
LDFLAGS := -Xlinker --strip-all -Xlinker --gc-sections

wheel: $(LIBRARIES)
	python3 ci/pack_wheel.py $^

build/libwarpkit.so: $(OBJECTS)
	nvcc -shared --no-device-link -o $@ $(OBJECTS) $(LDFLAGS)

build/%.o: src/%.cu
	@mkdir -p build
	nvcc $(NVCCFLAGS) -c -o $@ $<

.PHONY: wheel
