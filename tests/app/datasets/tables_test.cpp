#include "tests/support/layouts.h"

namespace convlet::test {
namespace {

using Tables = Layout;

TEST_F(Tables, TheLabelIsFoundHoweverItIsHeaded) {
  write_dots("d", {"train/a1.png", "train/a2.png", "train/a3.png"});
  for (const char* text : {
           "id,kind\na1,cat\na2,dog\na3,cat\n",
           "a1,cat\na2,dog\na3,cat\n",
           "Pets, 2024\n\nPIC;KIND\nA1;cat\n;\nA2;dog\na3;cat\n",
           "file,x,y,w,h,animal\na1.png,1,2,3,4,cat\na2.png,1,5,3,4,dog\na3.png,1,2,3,4,cat\n",
           "file,label1,label\na1.png,x,cat\na2.png,y,dog\na3.png,y,cat\n",
           "n,file,weight,pet\n1,a1.png,0.5,cat\n2,a2.png,0.5,dog\n3,a3.png,2,cat\n",
           "filename, cat, dog\na1.png, 1, 0\na2.png, 0, 1\na3.png, 1, 0\n",
           "image_id,ant,cat,dog,y\na1,0,1.0,0,0\na2,0,0,1,0\na3,0,1,0,0\n",
           "id,dog,cat\na1,False,True\na2,True,False\na3,False,True\n",
           "train/a1.png cat\ntrain/a2.png  dog\ntrain/a3.png cat\n",
           "a1.png\tcat\t0\t0\t9\t9\na2.png\tdog\t1\t0\t9\t9\na3.png\tcat\t1\t0\t9\t8\n",
           "path,label,note\na1.png,cat,x;y|z\na2.png,dog,x;y|z\na3.png,cat,x;y|z\n",
           "path,label\n/me/train/a1.png,cat\nC:\\set\\train\\a2.png,dog\nd/train/a3.png,cat\n",
           "annotator,choice,id,image\n1,cat,7,/upload/a1.png\n1,dog,8,a2.png\n1,cat,9,a3.png\n",
       }) {
    EXPECT_EQ(table(text), "1=cat 2=dog 3=cat") << text;
    EXPECT_EQ(warnings, "") << text;
  }
  EXPECT_EQ(description, "the manifest t.csv with labels in column 'choice'; 3 images of 1x1x1");
  EXPECT_EQ(table("filename,5,10,20,50\na1.png,0,1,0,0\na2.png,1,0,0,0\n"), "1=10 2=5");
  EXPECT_EQ(table("a1.png,x;y\na2.png,x|z\n"), "1=x;y 2=x|z");
  EXPECT_EQ(table("file,x,y\na1.png,1,2\na2.png,3,4\n"), "1 2");
}

TEST_F(Tables, TwoReadingsAreNamedAndTheOptionDecides) {
  write_dots("d", {"a.png", "b.png", "c.png"});
  const std::string two = "file,label1,label2\na.png,x,p\nb.png,y,p\nc.png,y,q\n";
  EXPECT_THAT(table(two), mentions("'label1' and 'label2'", "label_column"));
  EXPECT_EQ(table(two, {.label_column = "Label 2"}), "1=p 2=p 3=q");
  EXPECT_EQ(table(two, {.label_column = "2"}), "1=x 2=y 3=y");
  EXPECT_THAT(table(two, {.label_column = "kind"}), mentions("no column 'kind'", "'label2'"));
  EXPECT_EQ(table("file,class,category\na.png,x,p\nb.png,y,p\n"), "1=x 2=y");
  EXPECT_THAT(warnings, mentions("'class'", "'category'", "label_column"));
  const std::string pairs = "left,right,label\na.png,b.png,x\nb.png,c.png,y\n";
  EXPECT_EQ(table(pairs), "1=x 2=y");
  EXPECT_THAT(warnings, mentions("'left' and 'right'", "image_column"));
  EXPECT_EQ(table(pairs, {.image_column = "right"}), "2=x 3=y");
  write_dots("e", {"cat/a.png", "dog/b.png"});
  EXPECT_THAT(contents("e", {.label_column = "kind"}), mentions("no table", "'kind'"));
}

TEST_F(Tables, AColumnMayNameTheSplit) {
  write_dots("d", {"a.png", "b.png", "c.png"});
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"path,pet,is_valid\na,x,False\nb,y,False\nc,y,True\n", "1=x 2=y | 3=y"},
           {"path,pet,is_train\na,x,1\nb,y,0\nc,y,1\n", "1=x 3=y | | 2=y"},
           {"path,pet,phase\na,x,train\nb,x,val\nc,x,eval\n", "1=x | 2=x | 3=x"},
           {"TRAIN,a.png,x\nTRAIN,b.png,y\nTEST,c.png,y\n", "1=x 2=y | | 3=y"},
           {"path,label,split\na,x,train\nb,y,train\nc,,test\n", "1=x 2=y | | 3"},
           {"path,label\na,train\nb,test\n", "1=train 2=test"}})
    EXPECT_EQ(table(text), expected) << text;
  EXPECT_THAT(table("path,label,split\na,x,train\nb,y,spare\n"), mentions("line 3", "'spare'"));
}

TEST_F(Tables, AnImageIsNeverTakenForAnother) {
  write_dots("d", {"train/1.png", "train/2.png", "test/1.png", "test/3.png", "x/my cat.png",
                   "x/n.png", "y/n.png"});
  EXPECT_EQ(table("id,label\n1,2\n2,1\n"), "1=2 2=1");
  EXPECT_THAT(table("id,label\n1,a\n3,b\n"), mentions(native("d/3"), no_such_file));
  EXPECT_THAT(table("id,label\n9,a\n1,b\n"), mentions(native("d/9"), no_such_file));
  EXPECT_THAT(table("9,a\n1,b\n2,a\n"), mentions("'9'", "not found"));
  EXPECT_THAT(table("id,a,b,c,d\nq,0,1,0,0\nr,1,0,0,0\n"), mentions(native("d/q"), no_such_file));
  EXPECT_EQ(table("n.png,y\nn.png,x\n"), "7=y 6=x");
  EXPECT_THAT(table("n.png,a\n"), mentions(native("x/n.png"), native("y/n.png")));
  EXPECT_EQ(table("x/my cat.png 0\nx/n.png 1\n"), "5=0 6=1");
  EXPECT_EQ(table("x/my cat.png\ny/n.png\n"), "5=x 7=y");
}

TEST_F(Tables, WhatIsNotOneClassIsNamed) {
  write_dots("d", {"a.png", "b.png", "c.png", "d.png", "e.png"});
  EXPECT_THAT(table("file,p,q,r\na,1,0,0\nb,1,0,1\n"), mentions("line 3", "'p' and 'r'"));
  EXPECT_THAT(table("file,p,q,r\na,1,0,0\nb,0,0,0\n"), mentions("line 3", "no class"));
  table("file,label\na,p\nb,q\nc,p q\n");
  EXPECT_THAT(warnings, mentions("'p q'", "names two"));
  for (const char* text : {"a,0\nb,1\nc,one\n", "a,one\nb,two\nc,one.\n"}) {
    table(text);
    EXPECT_THAT(warnings, mentions("'one", "class of one image"));
  }
  table("file,label\na,p\na,q\n");
  EXPECT_THAT(warnings, mentions("line 3", "another label"));
  table("file,label\na,0.5\nb,0.5\nc,1\n");
  EXPECT_THAT(warnings, mentions("0.5", "fractions"));
  table("file,label\na,11\nb,12\nc,13\nd,14\ne,15\n");
  EXPECT_THAT(warnings, mentions("5 classes for only 5 images"));
  write("d/t.csv", "file,label\na,1.1\nb,1.2\nc,1.3\nd,1.4\ne,1.5\n");
  EXPECT_EQ(Dataset::open("d/t.csv").objective(), ObjectiveKind::regression);
}

TEST_F(Tables, NormalFormsOfUnicodeAreOneName) {
  const std::string whole = "caf\xC3\xA9";
  const std::string apart = "cafe\xCC\x81";
  write_dots("d", {apart + ".png", "b.png"});
  EXPECT_EQ(table(whole + ".png," + apart + "\nb.png," + whole + "\n"),
            "1=" + whole + " 2=" + whole);
  EXPECT_EQ(warnings, "");
  write_dots("e", {"train/" + apart + "/a.png", "train/tea/a.png", "test/" + whole + "/a.png"});
  EXPECT_EQ(contents("e", {{"tea", apart}}), "1=" + apart + " 2=tea | | 3=" + apart);
}

TEST_F(Tables, PixelColumnsGoByTheirNumbers) {
  for (const std::string prefix : {"pixel", ""}) {
    std::string header = "mood";
    std::string row = "glad";
    for (const int i : {0, 1, 10, 11, 12, 13, 14, 15, 2, 3, 4, 5, 6, 7, 8, 9}) {
      header += "," + prefix + std::to_string(i);
      row += "," + std::to_string(17 * i);
    }
    write("t.csv", header.append("\n").append(row));
    const Dataset data = Dataset::open(
        "t.csv", {.shape = prefix.empty() ? std::optional(ImageShape{1, 4, 4}) : std::nullopt});
    EXPECT_THAT(data.classes(), testing::ElementsAre("glad"));
    const Tensor image = data.images(Split::train, 0, 1);
    for (int i = 0; i < 16; ++i) EXPECT_FLOAT_EQ(image.values()[i], i / 15.F) << prefix;
  }
}

TEST_F(Tables, PixelsMayLieInOneCell) {
  const std::string rest = " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 255";
  EXPECT_EQ(table("emotion,pixels,Usage\n3,1" + rest + ",Training\n3,2" + rest +
                  ",PublicTest\n3,3" + rest + ",PrivateTest\n"),
            "1=3 | 2=3 | 3=3");
  EXPECT_THAT(description, mentions("1 train + 1 validation + 1 test images of 1x4x4"));
  EXPECT_THAT(table("label,pixels\n3,1" + rest + "\n3" + ",1 2\n"), mentions("line 3", "16"));
  EXPECT_EQ(table("a,b\n\"[9, 0, 0, 255]\",x\n", {.image_column = "a"}), "9=x");
}

}  // namespace
}  // namespace convlet::test
