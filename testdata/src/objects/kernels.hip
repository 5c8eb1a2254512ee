#include "../sample/vector.hip"
#include "../sample/matrix.hip"
