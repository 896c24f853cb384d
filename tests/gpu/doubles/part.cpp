// Copies of this library stand for cuBLASLt and for the parts of cuDNN.
extern "C" int gpu_double_part() { return 0; }
