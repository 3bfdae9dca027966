"""Short stories, each long enough to judge."""

CHINESE = (
    "雨停的时候，天已经快黑了。她把伞收起来，沿着湿漉漉的石阶往山上走。"
    "“你真的不回去吗？”弟弟在后面问。她没有回答，只是指了指远处亮起来的灯塔。\n"
)
TRADITIONAL = (
    "火車離開月臺以後，他才發現圍巾還留在長椅上。窗外的稻田一片接著一片，"
    "遠方的山被雲遮住了半邊。「下一站就到海邊。」對面的老人這樣對他說。\n"
)
JAPANESE = (
    "雨が上がるころには、空はもう暗くなっていた。彼女は傘をたたみ、濡れた石段を登っていく。"
    "「本当に帰らないの？」と弟が聞いた。返事の代わりに、彼女は遠くの灯台を指さした。\n"
)
KOREAN = (
    "비가 그칠 무렵 하늘은 이미 어두워져 있었다. 그녀는 우산을 접고 젖은 돌계단을 올라갔다. "
    "정말 돌아가지 않을 거냐고 동생이 물었다. 그녀는 대답 대신 멀리 있는 등대를 가리켰다.\n"
)
ENGLISH = (
    "By the time the rain stopped it was nearly dark. She folded her umbrella and climbed the wet "
    "steps. Her brother asked whether she would come home, and she pointed at the lighthouse.\n"
)
