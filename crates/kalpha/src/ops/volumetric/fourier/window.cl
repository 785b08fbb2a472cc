// Where one view sees the middle of one tile: the nearest pixel, and the rest as shares of the window's sides.
typedef struct {
    uint view;
    int column, row;
    float right, down;
} Window;

